//! One question put to one server: over TLS or HTTPS, or over UDP and then TCP if need be.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind};
use hickory_resolver::proto::op::Query;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::channel::{Channel, over_stream};
use super::dnssec::{Checker, unavailable};
use super::question::{Question, RawReply};
use super::server::Kind;
use super::{DnsServer, Flags, WireHint};
use crate::http::describe_cause;

const TIMEOUT_PER_TRY: Duration = Duration::from_secs(2);

/// A query that is not understood is sent again without its hint, and then without EDNS. That is not
/// remembered, since one forged reply would then turn EDNS off for every name.
pub(super) async fn exchange(
    channel: &Channel,
    query: &Query,
    hint: Option<&WireHint>,
    flags: Flags,
) -> Result<RawReply, Problem> {
    let mut question = Arc::new(Question::new(query, hint, flags)?);
    let mut reply = send(channel, &question).await?;
    if reply.is_not_understood() && hint.is_some() {
        question = Arc::new(Question::new(query, None, flags)?);
        reply = Box::pin(send(channel, &question)).await?;
    }
    if reply.is_not_understood() {
        if flags == Checker::Ourselves.into() {
            let server = &channel.server;
            return Err(unavailable(format!(
                "{server} does not understand queries for signatures"
            )));
        }
        reply = Box::pin(send(channel, &Arc::new(question.without_edns()?))).await?;
    }
    if reply.is_truncated {
        return Err(Problem::new(ProblemKind::TooLarge, "the records do not fit a DNS message"));
    }
    Ok(reply)
}

pub(super) async fn send(channel: &Channel, question: &Arc<Question>) -> Result<RawReply, Problem> {
    let server = &channel.server;
    match &server.0 {
        Kind::Plain(address) => {
            let reply = one_try(server, channel.ports.query(*address, question)).await?;
            if reply.is_truncated {
                one_try(server, Box::pin(over_tcp(*address, question))).await
            } else {
                Ok(reply)
            }
        }
        Kind::Tls(address, name) => {
            let asking = Box::pin(channel.over_tls(*address, name, &question.bytes));
            one_try(server, async { question.accept(&asking.await?) }).await
        }
        Kind::Https(url) => {
            let asking = Box::pin(channel.over_https(url, &question.bytes));
            one_try(server, async { question.accept(&asking.await?) }).await
        }
    }
}

async fn one_try(
    server: &DnsServer,
    attempt: impl Future<Output = io::Result<RawReply>>,
) -> Result<RawReply, Problem> {
    timeout(TIMEOUT_PER_TRY, attempt)
        .await
        .map_err(|_| Problem::new(ProblemKind::Timeout, format!("{server} did not answer")))?
        .map_err(|error| {
            Problem::new(
                ProblemKind::Dns,
                format!("cannot ask {server}: {}", describe_cause(&error)),
            )
        })
}

async fn over_tcp(server: SocketAddr, question: &Question) -> io::Result<RawReply> {
    question.accept(&over_stream(&mut TcpStream::connect(server).await?, &question.bytes).await?)
}
