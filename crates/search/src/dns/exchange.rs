//! One question put to one server: over TLS or HTTPS, or over UDP and then TCP if need be.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind};
use hickory_resolver::proto::op::{Edns, Header, Message, MessageType, Query};
use hickory_resolver::proto::serialize::binary::{BinDecodable, BinDecoder};
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::timeout;

use super::channel::{Channel, over_stream};
use super::dnssec::Checker;
use super::server::Kind;
use super::{DnsServer, WireHint};
use crate::transport::internal;

const TIME_PER_TRY: Duration = Duration::from_secs(2);
const FIRST_RETRANSMISSION: Duration = Duration::from_millis(400);
/// The most that crosses the internet without being fragmented.
const UDP_PAYLOAD: u16 = 1232;
/// Some servers send more than they were offered.
const RECEIVE_BUFFER: usize = 4096;

pub(super) async fn exchange(
    channel: &Channel,
    query: &Query,
    hint: Option<&WireHint>,
    checker: Checker,
) -> Result<Message, Problem> {
    let (question, server) = (Question::new(query, hint, checker)?, &channel.server);
    let reply = match &server.0 {
        Kind::Plain(address) => match one_try(server, question.over_udp(*address)).await? {
            reply if reply.is_truncated => one_try(server, question.over_tcp(*address)).await?,
            reply => reply,
        },
        Kind::Tls(address, name) => {
            let asking = Box::pin(channel.over_tls(*address, name, &question.bytes));
            one_try(server, async { question.accept(asking.await?) }).await?
        }
        Kind::Https(url) => {
            let asking = Box::pin(channel.over_https(url, &question.bytes));
            one_try(server, async { question.accept(asking.await?) }).await?
        }
    };
    if reply.is_truncated {
        return Err(Problem::new(ProblemKind::TooLarge, "the records do not fit a DNS message"));
    }
    Message::from_vec(&reply.bytes).map_err(|error| {
        Problem::new(ProblemKind::Malformed, format!("the reply has a malformed record: {error}"))
    })
}

async fn one_try(
    server: &DnsServer,
    attempt: impl Future<Output = io::Result<RawReply>>,
) -> Result<RawReply, Problem> {
    timeout(TIME_PER_TRY, attempt)
        .await
        .map_err(|_| Problem::new(ProblemKind::Timeout, format!("{server} did not answer")))?
        .map_err(|error| Problem::new(ProblemKind::Dns, format!("cannot ask {server}: {error}")))
}

struct Question {
    message: Message,
    bytes: Vec<u8>,
}

/// A reply to our question, whose records have not been read yet.
struct RawReply {
    bytes: Vec<u8>,
    is_truncated: bool,
}

impl Question {
    fn new(query: &Query, hint: Option<&WireHint>, checker: Checker) -> Result<Self, Problem> {
        let mut edns = Edns::new();
        edns.set_max_payload(UDP_PAYLOAD).set_dnssec_ok(checker != Checker::Nobody);
        if let Some(hint) = hint {
            edns.options_mut().insert(hint.option());
        }
        let mut message = Message::query();
        message.metadata.recursion_desired = true;
        message.metadata.checking_disabled = checker == Checker::Ourselves;
        message.metadata.authentic_data = checker == Checker::Resolver;
        message.add_query(query.clone()).set_edns(edns);
        Ok(Self { bytes: message.to_vec().map_err(internal)?, message })
    }

    /// A new socket has a new random port; being connected, it hears from no one but the server.
    async fn over_udp(&self, server: SocketAddr) -> io::Result<RawReply> {
        let socket = match server {
            SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).await?,
            SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)).await?,
        };
        socket.connect(server).await?;
        let mut patience = FIRST_RETRANSMISSION;
        loop {
            socket.send(&self.bytes).await?;
            if let Ok(reply) = timeout(patience, self.receive(&socket)).await {
                return reply;
            }
            patience *= 2;
        }
    }

    async fn receive(&self, socket: &UdpSocket) -> io::Result<RawReply> {
        loop {
            let mut datagram = Vec::with_capacity(RECEIVE_BUFFER);
            socket.recv_buf(&mut datagram).await?;
            if let Some(reply) = self.recognise(datagram) {
                return Ok(reply);
            }
        }
    }

    async fn over_tcp(&self, server: SocketAddr) -> io::Result<RawReply> {
        self.accept(over_stream(&mut TcpStream::connect(server).await?, &self.bytes).await?)
    }

    fn accept(&self, bytes: Vec<u8>) -> io::Result<RawReply> {
        self.recognise(bytes).ok_or_else(|| io::Error::other("it answered another question"))
    }

    /// Only a reply that repeats our id and question counts.
    fn recognise(&self, bytes: Vec<u8>) -> Option<RawReply> {
        let mut decoder = BinDecoder::new(&bytes);
        let Header { metadata, counts } = Header::read(&mut decoder).ok()?;
        let queries = Message::read_queries(&mut decoder, counts.queries.into()).ok()?;
        let is_ours = metadata.message_type == MessageType::Response
            && metadata.id == self.message.id
            && queries == self.message.queries;
        is_ours.then_some(RawReply { bytes, is_truncated: metadata.truncation })
    }
}
