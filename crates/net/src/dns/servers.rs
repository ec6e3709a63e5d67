//! The servers that are asked, with failover between them and retries.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Backoff, Problem, ProblemKind};
use hickory_resolver::proto::op::{Message, Query, ResponseCode};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::channel::Channel;
use super::dnssec::Checker;
use super::exchange::exchange;
use super::question::RawReply;
use super::reply_check::conclusive;
use super::{DnsServer, Flags, WireHint};
use crate::Proxy;
use crate::http::Tls;

const TOTAL_TIMEOUT: Duration = Duration::from_secs(5);
/// Short, because a later server may not know the private names that the first one does.
const FAILOVER_LASTS: Duration = Duration::from_secs(30);
const AFTER_REFUSAL: Backoff =
    Backoff { first: Duration::from_millis(100), max: Duration::from_millis(800), jitter: 0.5 };
/// There are more only while the server works off a burst.
const MAX_RETRIES: u32 = 4;

pub(super) struct Servers {
    channels: Vec<Channel>,
    /// The rank of the server that answered for a silent one, and until when it is asked first.
    failover: Mutex<Option<(usize, Instant)>>,
}

/// What to do when a server answers `REFUSED`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnRefusal {
    /// Ask it again, since some servers refuse when they are busy.
    Retry,
    /// A forwarder leaves that to its clients.
    MoveOn,
}

/// A server that is still to be asked.
struct Try<'a> {
    rank: usize,
    channel: &'a Channel,
    refusals: u32,
    not_before: Option<Instant>,
}

impl Servers {
    pub(super) fn new(servers: &[DnsServer], tls: &Arc<Tls>, proxy: Option<&Proxy>) -> Self {
        let open = |server: &DnsServer| Channel::new(server.clone(), tls.clone(), proxy.cloned());
        Self { channels: servers.iter().map(open).collect(), failover: Mutex::default() }
    }

    pub(super) fn channels(&self) -> &[Channel] {
        &self.channels
    }

    /// The first reply that says what there is, or that there is nothing.
    pub(super) async fn query(
        &self,
        query: &Query,
        hint: Option<&WireHint>,
        checker: Checker,
    ) -> Result<Message, Problem> {
        let accept =
            |server: &DnsServer, reply: RawReply| conclusive(server, query, reply.parse()?);
        self.ask(query, hint, checker.into(), OnRefusal::Retry, accept).await
    }

    /// What `accept` makes of the first reply that it does not fail.
    ///
    /// A server that is silent, or whose refusal is retried, goes to the back of the queue. One that
    /// fails in any other way is not asked again.
    pub(super) async fn ask<T>(
        &self,
        query: &Query,
        hint: Option<&WireHint>,
        flags: Flags,
        on_refusal: OnRefusal,
        mut accept: impl FnMut(&DnsServer, RawReply) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let began = Instant::now();
        let mut deadline = began + TOTAL_TIMEOUT;
        let mut queue = self.in_order();
        let mut problem = Problem::new(ProblemKind::Timeout, "no DNS server answered");
        let mut first_silent = None;
        while let Some(next) = queue.pop_front() {
            let Try { rank, channel, .. } = next;
            if let Some(moment) = next.not_before {
                sleep_until(moment).await;
            }
            let queued = Instant::now();
            if queued >= deadline {
                break;
            }
            let slot = channel.window.enter(next.refusals > 0).await;
            // Time behind our own queries is not the server's.
            deadline += queued.elapsed();
            let Ok(reply) = timeout_at(deadline, exchange(channel, query, hint, flags)).await
            else {
                break;
            };
            let is_refused = matches!(&reply, Ok(it) if it.code == ResponseCode::Refused);
            problem = match reply.and_then(|reply| accept(&channel.server, reply)) {
                Ok(reply) => {
                    slot.answered();
                    if first_silent.is_some_and(|silent| silent != rank) {
                        *self.failover.lock() = Some((rank, Instant::now() + FAILOVER_LASTS));
                    }
                    return Ok(reply);
                }
                Err(problem) => problem,
            };
            if is_refused && on_refusal == OnRefusal::Retry {
                slot.refused();
                queue.extend(next.after_refusal(began));
            } else if problem.kind == ProblemKind::Timeout {
                first_silent.get_or_insert(rank);
                queue.push_back(next);
            }
        }
        Err(problem)
    }

    fn in_order(&self) -> VecDeque<Try<'_>> {
        let first_try = |(rank, channel)| Try { rank, channel, refusals: 0, not_before: None };
        let mut all: Vec<_> = self.channels.iter().enumerate().map(first_try).collect();
        if let Some((failover, _)) = self.failover.lock().filter(|it| Instant::now() < it.1) {
            all.sort_by_key(|it| it.rank != failover);
        }
        all.into()
    }
}

impl Try<'_> {
    /// The next try, if one is worth making for a question that `began` then.
    fn after_refusal(self, began: Instant) -> Option<Self> {
        if self.refusals >= MAX_RETRIES && !self.channel.window.is_draining_since(began) {
            return None;
        }
        let refusals = self.refusals + 1;
        let wait = AFTER_REFUSAL.jittered(refusals, fastrand::f64());
        Some(Self { refusals, not_before: Some(Instant::now() + wait), ..self })
    }
}
