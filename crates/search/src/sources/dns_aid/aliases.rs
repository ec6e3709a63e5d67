//! From an agent's name to its ServiceMode records.

use agent_locus_core::{Problem, ProblemKind};
use hickory_resolver::proto::rr::rdata::svcb::SVCB;

use super::service::Service;
use crate::dns::{Lease, Lookup, Records, spelling};
use crate::sources::malformed;
use crate::walk::Walk;

const MAX_ALIASES: usize = 8;
const MAX_RECORDS: usize = 16;

pub(super) enum Destination {
    Services(Services),
    /// Nothing is published there, so another form of the name may be tried.
    Nothing(Lease),
    /// An alias to `.`: the publisher says that there is no such service.
    Withdrawn(Lease),
}

/// The ServiceMode records of one name.
pub(super) struct Services {
    pub(super) owner: String,
    /// Best first.
    pub(super) usable: Vec<Service>,
    pub(super) skipped: Vec<Problem>,
    /// Of every answer on the way here.
    pub(super) lease: Lease,
}

pub(super) async fn follow(
    walk: &Walk<'_>,
    start: &str,
    domain: &str,
) -> Result<Destination, Problem> {
    let (mut visited, mut name, mut lease) = (Vec::new(), start.to_owned(), Lease::UNLIMITED);
    while visited.len() <= MAX_ALIASES && !visited.contains(&name) {
        let lookup = walk.svcb(&name, domain).await?;
        lease = lease.and(lookup.lease());
        let Lookup::Found(records) = lookup else { return Ok(Destination::Nothing(lease)) };
        // An alias voids its siblings.
        match records.data.iter().find(|record| record.svc_priority == 0) {
            None => return Ok(Destination::Services(Services::read(&records, lease))),
            Some(alias) if alias.target_name.is_root() => return Ok(Destination::Withdrawn(lease)),
            Some(alias) => visited.push(std::mem::replace(&mut name, spelling(&alias.target_name))),
        }
    }
    Err(malformed(format!("its aliases loop, or there are more than {MAX_ALIASES}")).about(start))
}

impl Services {
    fn read(records: &Records<SVCB>, lease: Lease) -> Self {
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
        Self { owner: records.owner.clone(), usable, skipped, lease }
    }
}

pub(super) fn skipping(owner: &str, why: Problem) -> Problem {
    why.about(format_args!("a record of {owner} is skipped"))
}
