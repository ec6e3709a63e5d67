//! From an agent's name to its ServiceMode records.

use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind};
use hickory_resolver::proto::rr::rdata::svcb::SVCB;

use super::service::Service;
use crate::dns::{Lookup, Records, spelling};
use crate::sources::malformed;
use crate::walk::Walk;

const MAX_ALIASES: usize = 8;
const MAX_RECORDS: usize = 16;

pub(super) enum Destination {
    Services(Services),
    /// Nothing is published there, so another form of the name may be tried.
    Nothing(Duration),
    /// An alias to `.`: the publisher says that there is no such service.
    Withdrawn(Duration),
}

/// The ServiceMode records of one name.
pub(super) struct Services {
    pub(super) owner: String,
    /// Best first.
    pub(super) usable: Vec<Service>,
    pub(super) skipped: Vec<Problem>,
    /// The smallest on the way here.
    pub(super) ttl: Duration,
}

pub(super) async fn follow(
    walk: &Walk<'_>,
    start: &str,
    domain: &str,
) -> Result<Destination, Problem> {
    let (mut visited, mut name, mut ttl) = (Vec::new(), start.to_owned(), Duration::MAX);
    while visited.len() <= MAX_ALIASES && !visited.contains(&name) {
        let records = match walk.svcb(&name, domain).await? {
            Lookup::Found(records) => records,
            Lookup::Absent { ttl: absence, .. } => {
                return Ok(Destination::Nothing(ttl.min(absence)));
            }
        };
        ttl = ttl.min(records.ttl);
        // An alias voids its siblings.
        match records.data.iter().find(|record| record.svc_priority == 0) {
            None => return Ok(Destination::Services(Services::read(&records, ttl))),
            Some(alias) if alias.target_name.is_root() => return Ok(Destination::Withdrawn(ttl)),
            Some(alias) => visited.push(std::mem::replace(&mut name, spelling(&alias.target_name))),
        }
    }
    Err(malformed(format!("its aliases loop, or there are more than {MAX_ALIASES}")).about(start))
}

impl Services {
    fn read(records: &Records<SVCB>, ttl: Duration) -> Self {
        let (mut usable, mut skipped) = (Vec::new(), Vec::new());
        for record in records.data.iter().take(MAX_RECORDS) {
            match Service::read(record, records.target_of(record)) {
                Ok(service) => usable.push(service),
                Err(problem) => skipped.push(skipping(&records.owner, problem)),
            }
        }
        if records.data.len() > MAX_RECORDS {
            let message = format!("only the best {MAX_RECORDS} records are read");
            skipped.push(Problem::new(ProblemKind::TooLarge, message).about(&records.owner));
        }
        Self { owner: records.owner.clone(), usable, skipped, ttl }
    }
}

pub(super) fn skipping(owner: &str, why: Problem) -> Problem {
    why.about(format_args!("a record of {owner} is skipped"))
}
