//! One question put to one server: over TLS or HTTPS, or over UDP and then TCP if need be.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind};
use hickory_resolver::proto::op::{Message, Query};

use tokio::net::TcpStream;
use tokio::time::timeout;

use super::channel::{Channel, over_stream};
use super::dnssec::Checker;
use super::question::{Question, RawReply};
use super::server::Kind;
use super::{DnsServer, WireHint};

const TIME_PER_TRY: Duration = Duration::from_secs(2);

pub(super) async fn exchange(
    channel: &Channel,
    query: &Query,
    hint: Option<&WireHint>,
    checker: Checker,
) -> Result<Message, Problem> {
    let (question, server) = (Arc::new(Question::new(query, hint, checker)?), &channel.server);
    let reply = match &server.0 {
        Kind::Plain(address) => {
            match one_try(server, channel.ports.ask(*address, &question)).await? {
                reply if reply.is_truncated => {
                    one_try(server, Box::pin(over_tcp(*address, &question))).await?
                }
                reply => reply,
            }
        }
        Kind::Tls(address, name) => {
            let asking = Box::pin(channel.over_tls(*address, name, &question.bytes));
            one_try(server, async { question.accept(&asking.await?) }).await?
        }
        Kind::Https(url) => {
            let asking = Box::pin(channel.over_https(url, &question.bytes));
            one_try(server, async { question.accept(&asking.await?) }).await?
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

async fn over_tcp(server: SocketAddr, question: &Question) -> io::Result<RawReply> {
    question.accept(&over_stream(&mut TcpStream::connect(server).await?, &question.bytes).await?)
}
