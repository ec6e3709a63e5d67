//! A server, its upstream, and clients that send exactly what a test says.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Hint, ManualClock};
use agent_locus_dns::{Error, Options, Server};
use agent_locus_edns::{OPTION_CODE, decode_echo, encode_hint};
use agent_locus_lab::Lab;
use agent_locus_net::{NetworkSettings, Transport};
use hickory_resolver::proto::op::{Edns, Message, Query};
use hickory_resolver::proto::rr::rdata::opt::EdnsOption;
use hickory_resolver::proto::rr::{Name, RData, RecordType};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

pub(crate) const INDEX: &str = "_index._agents.shop.test";
pub(crate) const SECOND: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Stage {
    pub(crate) lab: Lab,
    pub(crate) clock: ManualClock,
    pub(crate) address: SocketAddr,
    _server: AbortOnDropHandle<std::convert::Infallible>,
}

impl Stage {
    /// `shop.test` has the agents `a0` to `a7`, of which `a3` and `a7` are in the realm `staging`.
    pub(crate) async fn new() -> Self {
        Self::with(|_| {}).await
    }

    pub(crate) async fn with(change: impl FnOnce(&mut Options)) -> Self {
        Self::try_with(change).await.unwrap()
    }

    pub(crate) async fn try_with(change: impl FnOnce(&mut Options)) -> Result<Self, Error> {
        let clock = ManualClock::default();
        let lab = Lab::start_with_clock(Arc::new(clock.clone())).await.unwrap();
        lab.organisation("shop.test", 8).unwrap();
        let mut options = Options::new((Ipv4Addr::LOCALHOST, 0).into());
        options.clock = Arc::new(clock.clone());
        change(&mut options);
        let server = Server::bind(options, &transport_to(lab.dns_addr())).await?;
        let address = server.address();
        Ok(Self {
            lab,
            clock,
            address,
            _server: AbortOnDropHandle::new(tokio::spawn(server.run())),
        })
    }

    pub(crate) async fn ask(&self, query: &Message) -> Message {
        ask(self.address, query).await
    }

    /// How often the upstream server has been asked that.
    pub(crate) fn asked(&self, name: &str, record_type: RecordType) -> usize {
        let queries = self.lab.dns().queries();
        queries.iter().filter(|it| it.name == name && it.record_type == record_type).count()
    }

    /// A client at an address of its own, where the system has more than one on loopback.
    pub(crate) async fn client(&self, address: Ipv4Addr) -> Client {
        Client::new(address, self.address).await
    }
}

pub(crate) fn transport_to(upstream: SocketAddr) -> Transport {
    Transport::new(NetworkSettings {
        dns_servers: vec![upstream.into()],
        ..NetworkSettings::default()
    })
    .unwrap()
}

pub(crate) struct Client(UdpSocket);

impl Client {
    async fn new(address: Ipv4Addr, server: SocketAddr) -> Self {
        let socket = UdpSocket::bind((address, 0)).await.unwrap();
        socket.connect(server).await.unwrap();
        Self(socket)
    }

    pub(crate) async fn send(&self, bytes: &[u8]) {
        self.0.send(bytes).await.unwrap();
    }

    pub(crate) async fn receive(&self) -> Vec<u8> {
        let mut reply = Vec::with_capacity(65_536);
        timeout(PATIENCE, self.0.recv_buf(&mut reply)).await.unwrap().unwrap();
        reply
    }

    pub(crate) async fn ask(&self, query: &Message) -> Message {
        self.send(&query.to_vec().unwrap()).await;
        Message::from_vec(&self.receive().await).unwrap()
    }
}

pub(crate) async fn exchange(server: SocketAddr, query: &[u8]) -> Vec<u8> {
    let client = Client::new(Ipv4Addr::LOCALHOST, server).await;
    client.send(query).await;
    client.receive().await
}

pub(crate) async fn ask(server: SocketAddr, query: &Message) -> Message {
    Client::new(Ipv4Addr::LOCALHOST, server).await.ask(query).await
}

pub(crate) async fn send_over_tcp(stream: &mut TcpStream, query: &Message) {
    let bytes = query.to_vec().unwrap();
    stream.write_all(&[&(bytes.len() as u16).to_be_bytes(), &bytes[..]].concat()).await.unwrap();
}

pub(crate) async fn receive_over_tcp(stream: &mut TcpStream) -> Message {
    let mut reply = vec![0; timeout(PATIENCE, stream.read_u16()).await.unwrap().unwrap().into()];
    stream.read_exact(&mut reply).await.unwrap();
    Message::from_vec(&reply).unwrap()
}

pub(crate) fn question(name: &str, record_type: RecordType) -> Message {
    let mut query = Message::query();
    query.metadata.recursion_desired = true;
    query.add_query(Query::query(Name::from_ascii(format!("{name}.")).unwrap(), record_type));
    query.set_edns(Edns::new().set_max_payload(1232).clone());
    query
}

pub(crate) fn index() -> Message {
    question(INDEX, RecordType::TXT)
}

pub(crate) fn with_option(mut query: Message, option: &[u8]) -> Message {
    query
        .edns
        .as_mut()
        .unwrap()
        .options_mut()
        .insert(EdnsOption::Unknown(OPTION_CODE, option.into()));
    query
}

pub(crate) fn hinted(query: Message, set: impl FnOnce(&mut Hint)) -> Message {
    let mut hint = Hint::default();
    set(&mut hint);
    with_option(query, &encode_hint(&hint).unwrap())
}

pub(crate) fn in_realm(query: Message, realm: &str) -> Message {
    hinted(query, |hint| hint.selectors.realm = Some(realm.into()))
}

pub(crate) fn with_do_bit(mut query: Message) -> Message {
    query.edns.as_mut().unwrap().set_dnssec_ok(true);
    query
}

/// The names of the selectors in its echo, or `None` if it has no echo.
pub(crate) fn echo(reply: &Message) -> Option<String> {
    let option: Vec<u8> = reply.edns.as_ref()?.option(OPTION_CODE.into())?.try_into().unwrap();
    Some(decode_echo(&option).unwrap().selector_names().join(" "))
}

/// The names that an index lists.
pub(crate) fn listed(reply: &Message) -> String {
    let text = reply.answers.iter().find_map(|record| match &record.data {
        RData::TXT(text) => String::from_utf8(text.txt_data.concat()).ok(),
        _ => None,
    });
    let text = text.unwrap_or_else(|| panic!("no index in {reply}"));
    let entries = text.strip_prefix("agents=").unwrap().split_terminator(',');
    entries.map(|entry| entry.split(':').next().unwrap()).collect::<Vec<_>>().join(" ")
}

pub(crate) const EVERY_AGENT: &str = "a0 a1 a2 a3 a4 a5 a6 a7";
