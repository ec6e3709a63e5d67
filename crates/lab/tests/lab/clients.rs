//! Clients that reach only the lab. The DNS ones show each message whole, with no retry or cache.

use agent_locus_edns::OPTION_CODE;
use agent_locus_lab::{Lab, RecordType};
use hickory_server::proto::{
    op::{Edns, Message, Query},
    rr::{Name, Record, rdata::opt::EdnsOption},
};
use reqwest::dns::{Addrs, Resolve, Resolving};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UdpSocket},
};

pub(crate) fn question(name: &str, record_type: RecordType) -> Message {
    let mut message = Message::query();
    message.add_query(Query::query(Name::from_ascii(name).unwrap(), record_type));
    message.edns.insert(Edns::new()).set_max_payload(1232);
    message
}

pub(crate) fn hinted(mut message: Message, hint: &[u8]) -> Message {
    let option = EdnsOption::Unknown(OPTION_CODE, hint.to_vec());
    message.edns.as_mut().unwrap().options_mut().insert(option);
    message
}

pub(crate) async fn datagram(lab: &Lab, message: &Message) -> Vec<u8> {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    socket.send_to(&message.to_vec().unwrap(), lab.dns_addr()).await.unwrap();
    let mut reply = Vec::with_capacity(65_535);
    socket.recv_buf(&mut reply).await.unwrap();
    reply
}

pub(crate) async fn exchange(lab: &Lab, message: &Message) -> Message {
    Message::from_vec(&datagram(lab, message).await).unwrap()
}

pub(crate) async fn ask(lab: &Lab, name: &str, record_type: RecordType) -> Message {
    exchange(lab, &question(name, record_type)).await
}

pub(crate) async fn texts(lab: &Lab, name: &str) -> Vec<String> {
    data(&ask(lab, name, RecordType::TXT).await.answers)
}

pub(crate) fn data(records: &[Record]) -> Vec<String> {
    records.iter().map(|record| record.data.to_string()).collect()
}

/// Queries on one connection are taken in order, which lets a test prove that one was passed over.
pub(crate) struct DnsConnection(pub(crate) TcpStream);

impl DnsConnection {
    pub(crate) async fn open(lab: &Lab) -> Self {
        Self(TcpStream::connect(lab.dns_addr()).await.unwrap())
    }

    pub(crate) async fn send(&mut self, name: &str, record_type: RecordType) {
        let bytes = question(name, record_type).to_vec().unwrap();
        let length = u16::try_from(bytes.len()).unwrap().to_be_bytes();
        self.0.write_all(&[&length[..], &bytes].concat()).await.unwrap();
    }

    pub(crate) async fn receive(&mut self) -> Message {
        let mut bytes = vec![0; self.0.read_u16().await.unwrap().into()];
        self.0.read_exact(&mut bytes).await.unwrap();
        Message::from_vec(&bytes).unwrap()
    }
}

struct EveryHostAt(u16);

impl Resolve for EveryHostAt {
    fn resolve(&self, _: reqwest::dns::Name) -> Resolving {
        let addresses: Addrs = Box::new([([127, 0, 0, 1], self.0).into()].into_iter());
        Box::pin(async { Ok(addresses) })
    }
}

pub(crate) fn client_for(port: u16, ca_pem: &str) -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .dns_resolver(EveryHostAt(port))
        .tls_certs_only([reqwest::Certificate::from_pem(ca_pem.as_bytes()).unwrap()])
        .build()
        .unwrap()
}

pub(crate) fn https(lab: &Lab) -> reqwest::Client {
    client_for(lab.https_port(), lab.ca_pem())
}

pub(crate) async fn status(client: &reqwest::Client, url: &str) -> u16 {
    client.get(url).send().await.unwrap().status().as_u16()
}

pub(crate) async fn body(client: &reqwest::Client, url: &str) -> String {
    client.get(url).send().await.unwrap().text().await.unwrap()
}
