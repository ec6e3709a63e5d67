//! The servers that are asked, and failover between them.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind};
use hickory_resolver::Hosts;
use hickory_resolver::proto::op::{Message, Query, ResponseCode};
use hickory_resolver::proto::rr::RecordType;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout_at};

use super::exchange::exchange;
use super::{WireHint, system};
use crate::transport::off_thread;

const TIME_IN_ALL: Duration = Duration::from_secs(5);
/// Short, because a later server may not know the private names that the first one does.
const STAND_IN_FOR: Duration = Duration::from_secs(30);

pub(crate) struct Servers {
    addresses: OnceCell<Vec<SocketAddr>>,
    hosts: OnceCell<Hosts>,
    /// The server that answered when an earlier one was silent, and until when it is asked first.
    stand_in: Mutex<Option<(SocketAddr, Instant)>>,
}

impl Servers {
    /// With no addresses, the system's are used.
    pub(crate) fn new(addresses: Vec<SocketAddr>) -> Self {
        Self {
            addresses: OnceCell::new_with((!addresses.is_empty()).then_some(addresses)),
            hosts: OnceCell::new(),
            stand_in: Mutex::default(),
        }
    }

    pub(super) async fn hosts(&self) -> Result<&Hosts, Problem> {
        self.hosts.get_or_try_init(|| off_thread(system::hosts)).await
    }

    /// The first reply that says what there is, or that there is nothing.
    ///
    /// A server that fails is not asked again; one that is silent goes to the back of the queue.
    pub(super) async fn ask(
        &self,
        query: &Query,
        hint: Option<&WireHint>,
    ) -> Result<Message, Problem> {
        let mut queue = self.in_order().await?;
        let deadline = Instant::now() + TIME_IN_ALL;
        let mut problem = Problem::new(ProblemKind::Timeout, "no DNS server answered");
        let mut first_silent = None;
        while let Some(server) = queue.pop_front() {
            let Ok(reply) = timeout_at(deadline, exchange(server, query, hint)).await else {
                break;
            };
            problem = match reply.and_then(|reply| conclusive(server, reply)) {
                Ok(reply) => {
                    if first_silent.is_some_and(|silent| silent != server) {
                        *self.stand_in.lock() = Some((server, Instant::now() + STAND_IN_FOR));
                    }
                    return Ok(reply);
                }
                Err(problem) => problem,
            };
            if problem.kind == ProblemKind::Timeout {
                first_silent.get_or_insert(server);
                queue.push_back(server);
            }
        }
        Err(problem)
    }

    async fn in_order(&self) -> Result<VecDeque<SocketAddr>, Problem> {
        let mut all = self.addresses.get_or_try_init(|| off_thread(system::servers)).await?.clone();
        if let Some((stand_in, _)) = self.stand_in.lock().filter(|it| Instant::now() < it.1) {
            all.sort_by_key(|&server| server != stand_in);
        }
        Ok(all.into())
    }
}

fn conclusive(server: SocketAddr, reply: Message) -> Result<Message, Problem> {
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
