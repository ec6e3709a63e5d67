//! The servers that are asked, and failover between them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind};
use hickory_resolver::Hosts;
use hickory_resolver::proto::op::{Message, Query, ResponseCode};
use hickory_resolver::proto::rr::RecordType;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout_at};

use super::channel::Channel;
use super::dnssec::Checker;
use super::exchange::exchange;
use super::{DnsServer, WireHint, system};
use crate::Proxy;
use crate::fetch::Tls;
use crate::transport::off_thread;

const TIME_IN_ALL: Duration = Duration::from_secs(5);
/// Short, because a later server may not know the private names that the first one does.
const STAND_IN_FOR: Duration = Duration::from_secs(30);

pub(crate) struct Servers {
    channels: OnceCell<Vec<Channel>>,
    tls: Arc<Tls>,
    hosts: OnceCell<Hosts>,
    /// The rank of the server that answered for a silent one, and until when it is asked first.
    stand_in: Mutex<Option<(usize, Instant)>>,
}

impl Servers {
    /// With no servers, the system's are used.
    pub(crate) fn new(servers: Vec<DnsServer>, tls: &Arc<Tls>, proxy: Option<&Proxy>) -> Self {
        Self {
            channels: OnceCell::new_with((!servers.is_empty()).then(|| open(servers, tls, proxy))),
            tls: tls.clone(),
            hosts: OnceCell::new(),
            stand_in: Mutex::default(),
        }
    }

    pub(crate) async fn hosts(&self) -> Result<&Hosts, Problem> {
        self.hosts.get_or_try_init(|| off_thread(system::hosts)).await
    }

    /// The first reply that says what there is, or that there is nothing.
    ///
    /// A server that fails is not asked again; one that is silent goes to the back of the queue.
    pub(super) async fn ask(
        &self,
        query: &Query,
        hint: Option<&WireHint>,
        checker: Checker,
    ) -> Result<Message, Problem> {
        let mut queue = self.in_order().await?;
        let deadline = Instant::now() + TIME_IN_ALL;
        let mut problem = Problem::new(ProblemKind::Timeout, "no DNS server answered");
        let mut first_silent = None;
        while let Some((rank, channel)) = queue.pop_front() {
            let Ok(reply) = timeout_at(deadline, exchange(channel, query, hint, checker)).await
            else {
                break;
            };
            problem = match reply.and_then(|reply| conclusive(&channel.server, reply)) {
                Ok(reply) => {
                    if first_silent.is_some_and(|silent| silent != rank) {
                        *self.stand_in.lock() = Some((rank, Instant::now() + STAND_IN_FOR));
                    }
                    return Ok(reply);
                }
                Err(problem) => problem,
            };
            if problem.kind == ProblemKind::Timeout {
                first_silent.get_or_insert(rank);
                queue.push_back((rank, channel));
            }
        }
        Err(problem)
    }

    async fn in_order(&self) -> Result<VecDeque<(usize, &Channel)>, Problem> {
        let system = || async { Ok(open(off_thread(system::servers).await?, &self.tls, None)) };
        let channels: Result<_, Problem> = self.channels.get_or_try_init(system).await;
        let mut all: Vec<_> = channels?.iter().enumerate().collect();
        if let Some((stand_in, _)) = self.stand_in.lock().filter(|it| Instant::now() < it.1) {
            all.sort_by_key(|&(rank, _)| rank != stand_in);
        }
        Ok(all.into())
    }
}

fn open(servers: Vec<DnsServer>, tls: &Arc<Tls>, proxy: Option<&Proxy>) -> Vec<Channel> {
    servers.into_iter().map(|server| Channel::new(server, tls.clone(), proxy.cloned())).collect()
}

fn conclusive(server: &DnsServer, reply: Message) -> Result<Message, Problem> {
    let names = |wanted| reply.authorities.iter().any(|record| record.record_type() == wanted);
    let is_referral = reply.answers.is_empty() && names(RecordType::NS) && !names(RecordType::SOA);
    let fault = match reply.response_code {
        ResponseCode::NoError if is_referral => "with a referral: it does not recurse".into(),
        ResponseCode::NoError | ResponseCode::NXDomain => return Ok(reply),
        ResponseCode::ServFail => "SERVFAIL".into(),
        ResponseCode::Refused => "REFUSED".into(),
        other => format!("\"{other}\""),
    };
    Err(Problem::new(ProblemKind::Dns, format!("{server} answered {fault}")))
}
