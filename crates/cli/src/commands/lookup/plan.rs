//! From arguments and a list to queries, each with the handle that is to answer it.

use std::collections::BTreeMap;

use agent_locus::{Allowance, Error, InvalidTarget, Locus, ProblemKind, Query, Target, View};
use anyhow::{Result, ensure};
use url::{Host, Url};

use crate::args::Lookup;
use crate::input::{self, list};
use crate::output::Answer;

/// Sample cards advertise any of these, whichever of them they were fetched from.
const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// Every target has a position: arguments first, then the list.
#[derive(Default)]
pub(super) struct Plan {
    pub(super) rejected: Vec<(usize, Answer)>,
    pub(super) groups: BTreeMap<View, Group>,
    len: usize,
}

/// Queries that have the same allowances.
pub(super) struct Group {
    pub(super) locus: Locus,
    pub(super) positions: Vec<usize>,
    pub(super) queries: Vec<Query>,
}

impl Plan {
    pub(super) fn new(locus: &Locus, args: &Lookup) -> Result<Self> {
        let mut plan = Self::default();
        for written in &args.targets {
            match written.parse() {
                Ok(target) => match allowing_origin(locus, &target) {
                    Ok(locus) => plan.add(&locus, args.query(target)),
                    Err(error) => plan.reject(Answer::failed(target, error)),
                },
                Err(invalid) => plan.reject_invalid(&invalid, ""),
            }
        }
        if let Some(file) = &args.from {
            let name = input::name(file);
            // A list may be someone else's, so its URLs earn no allowance.
            for list::Entry { line, target } in list::read(file)? {
                match target {
                    Ok(target) => plan.add(locus, args.query(target)),
                    Err(invalid) => {
                        plan.reject_invalid(&invalid, &format!("{name}, line {line}: "))
                    }
                }
            }
            ensure!(plan.len > 0, "{name} lists no targets");
        }
        if plan.len == 0 {
            plan.add(locus, args.query(Target::Anywhere));
        }
        Ok(plan)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    fn add(&mut self, locus: &Locus, query: Query) {
        let group = self.groups.entry(locus.view().clone()).or_insert_with(|| Group {
            locus: locus.clone(),
            positions: Vec::new(),
            queries: Vec::new(),
        });
        group.positions.push(self.len);
        group.queries.push(query);
        self.len += 1;
    }

    fn reject(&mut self, answer: Answer) {
        self.rejected.push((self.len, answer));
        self.len += 1;
    }

    fn reject_invalid(&mut self, invalid: &InvalidTarget, place: &str) {
        let why = format_args!("{place}{invalid}");
        self.reject(Answer::rejected(invalid.written(), ProblemKind::Malformed, why));
    }
}

/// Whoever types a URL means to reach it.
pub(crate) fn allowing_origin(locus: &Locus, target: &Target) -> Result<Locus, Error> {
    let Some(url) = target.url().filter(|_| target.domain().is_none()) else {
        return Ok(locus.clone());
    };
    let aliases = LOOPBACK_HOSTS.iter().filter(|_| is_loopback(&url)).filter_map(|host| {
        let mut alias = url.clone();
        alias.set_host(Some(host)).ok()?;
        Allowance::origin_of(&alias)
    });
    let origins = Allowance::origin_of(&url).into_iter().chain(aliases);
    locus.scoped(origins.fold(locus.scope().clone(), |scope, origin| scope.allow(origin)))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
