//! A tenant's questions, followed through CNAME chains.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Echo, Problem, ProblemKind};
use hickory_resolver::proto::op::{Message, Query, ResponseCode};
use hickory_resolver::proto::rr::{DNSClass, Name, RData, Record, RecordType};
use hickory_resolver::proto::serialize::binary::BinEncodable;
use tokio::time::{Instant, timeout_at};

use super::lookup::{lifetime, qualified};
use super::{Lookup, Records, Servers, WireHint, spelling};
use crate::quota::Share;
use crate::walk::out_of_time;

const MAX_CNAMES: usize = 8;
const ABSENCE_WITHOUT_SOA: Duration = Duration::from_secs(30);

pub(crate) struct Resolver {
    pub(super) servers: Arc<Servers>,
    sockets: Share,
}

pub(crate) struct Reply {
    pub(crate) lookup: Lookup<RData>,
    pub(crate) additionals: Vec<Record>,
    pub(crate) echo: Option<Echo>,
}

impl Resolver {
    pub(crate) fn new(servers: Arc<Servers>, sockets: Share) -> Self {
        Self { servers, sockets }
    }

    /// Asks about exactly `name`: there is no search list, and no cache.
    pub(crate) async fn ask(
        &self,
        name: &str,
        record_type: RecordType,
        hint: Option<&WireHint>,
        deadline: Option<Instant>,
    ) -> Result<Reply, Problem> {
        let started = Instant::now();
        let asking = Box::pin(self.follow(name, record_type, hint));
        let reply = match deadline {
            Some(deadline) => timeout_at(deadline, asking).await.unwrap_or(Err(out_of_time())),
            None => asking.await,
        };
        let reply = reply.map_err(|problem| problem.about(format_args!("{record_type} {name}")));
        let elapsed_ms = started.elapsed().as_millis();
        match &reply {
            Ok(reply) => tracing::debug!(elapsed_ms, "{record_type} {name}: {}", reply.lookup),
            Err(problem) => tracing::debug!(elapsed_ms, "{}", problem.message),
        }
        reply
    }

    async fn follow(
        &self,
        name: &str,
        record_type: RecordType,
        hint: Option<&WireHint>,
    ) -> Result<Reply, Problem> {
        let Some(name) = qualified(name) else {
            let lookup =
                Lookup::Absent { ttl: ABSENCE_WITHOUT_SOA, name_exists: false, proof: None };
            return Ok(Reply { lookup, additionals: Vec::new(), echo: None });
        };
        let _socket = self.sockets.acquire().await?;
        let mut chain = Chain { name, ttl: Duration::MAX, links: 0 };
        loop {
            let query = Query::query(chain.name.clone(), record_type);
            let message = self.servers.ask(&query, hint).await?;
            if let Some(lookup) = chain.read(&message, record_type)? {
                let echo = hint.and_then(|hint| hint.echo_in(&message));
                return Ok(Reply { lookup, additionals: message.additionals, echo });
            }
        }
    }
}

/// How far a question has been followed.
struct Chain {
    name: Name,
    ttl: Duration,
    links: usize,
}

impl Chain {
    /// What `message` says at the chain's end, or `None` if it stops short and more must be asked.
    fn read(
        &mut self,
        message: &Message,
        record_type: RecordType,
    ) -> Result<Option<Lookup<RData>>, Problem> {
        let links_before = self.links;
        while let Some(link) = self.records(message, RecordType::CNAME).first()
            && let RData::CNAME(target) = &link.data
        {
            if self.links == MAX_CNAMES {
                return Err(Problem::new(ProblemKind::Dns, "its CNAME chain loops or is too long"));
            }
            let ttl = self.ttl.min(lifetime(link.ttl));
            *self = Self { name: target.0.clone(), ttl, links: self.links + 1 };
        }

        let records = self.records(message, record_type);
        if let Some(ttl) = records.iter().map(|record| lifetime(record.ttl)).min() {
            let mut data: Vec<_> = records.into_iter().map(|record| record.data.clone()).collect();
            data.sort_by_cached_key(|data| data.to_bytes().ok());
            data.dedup();
            let owner = spelling(&self.name);
            return Ok(Some(Lookup::Found(Records {
                owner,
                data,
                ttl: ttl.min(self.ttl),
                proof: None,
            })));
        }

        let name_exists = message.response_code != ResponseCode::NXDomain;
        let soa_ttl = message.authorities.iter().find_map(|record| match &record.data {
            RData::SOA(soa) => Some(lifetime(record.ttl.min(soa.minimum))),
            _ => None,
        });
        let stops_short = name_exists && soa_ttl.is_none() && self.links > links_before;
        let ttl = soa_ttl.unwrap_or(ABSENCE_WITHOUT_SOA).min(self.ttl);
        Ok((!stops_short).then_some(Lookup::Absent { ttl, name_exists, proof: None }))
    }

    fn records<'m>(&self, message: &'m Message, record_type: RecordType) -> Vec<&'m Record> {
        let is_wanted = |it: &&Record| {
            it.record_type() == record_type && it.dns_class == DNSClass::IN && it.name == self.name
        };
        message.answers.iter().filter(is_wanted).collect()
    }
}
