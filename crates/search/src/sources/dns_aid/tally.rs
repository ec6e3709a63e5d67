//! Putting together what an agent's records have come to.

use std::time::Duration;

use agent_locus_core::{Agent, Endpoint, Finding, Freshness, Item, Problem, ProblemKind, Protocol};

use super::evidence::Evidence;
use super::names::{Form, PROTOCOLS};
use super::params::Params;
use super::service::Service;
use crate::dns::Lease;
use crate::sources::distinct;
use crate::sources::profile::Profile;

/// A record for one protocol, with its private keys from wherever they were.
pub(super) struct Offer {
    pub(super) service: Service,
    pub(super) protocol: Protocol,
    pub(super) params: Params,
}

impl Offer {
    /// Whether the two are ways to reach one agent. Filters must not pass one on the other's terms.
    pub(super) fn is_same_agent(&self, other: &Self) -> bool {
        (&self.protocol, &self.params.realm, &self.params.policy)
            == (&other.protocol, &other.params.realm, &other.params.policy)
    }
}

/// The makings of one name's item.
pub(super) struct Tally<'a> {
    name: &'a str,
    agents: Vec<Agent>,
    freshness: Freshness,
    /// The part of the freshness that is DNS's, which is how long a refusal or absence stands.
    lease: Lease,
    /// Why records were not used.
    skipped: Vec<Problem>,
    notes: Vec<Problem>,
    failure: Option<Problem>,
    suspicion: Option<Problem>,
    refusal: Option<Problem>,
    /// Whether the publisher says outright that there is no such agent.
    pub(super) is_withdrawn: bool,
}

impl<'a> Tally<'a> {
    pub(super) fn new(name: &'a str) -> Self {
        Self {
            name,
            agents: Vec::new(),
            freshness: Freshness::ttl(Duration::MAX),
            lease: Lease::UNLIMITED,
            skipped: Vec::new(),
            notes: Vec::new(),
            failure: None,
            suspicion: None,
            refusal: None,
            is_withdrawn: false,
        }
    }

    pub(super) fn limit(&mut self, lease: Lease) {
        self.lease = self.lease.and(lease);
    }

    /// For an answer that led to the agent, and has no bearing on how long it is fresh.
    pub(super) fn rest_on(&mut self, lease: Lease) {
        self.limit(Lease { ttl: Duration::MAX, ..lease });
    }

    pub(super) fn fail_in_dns(&mut self, problem: Problem) {
        self.limit(Lease::UNPROVEN);
        match problem.kind {
            ProblemKind::Tampered => _ = self.refusal.get_or_insert(problem),
            _ => self.fail(problem),
        }
    }

    pub(super) fn skip(&mut self, problems: impl IntoIterator<Item = Problem>) {
        self.skipped.extend(problems);
    }

    pub(super) fn note(&mut self, problem: Problem) {
        if !self.notes.contains(&problem) {
            self.notes.push(problem);
        }
    }

    fn fail(&mut self, problem: Problem) {
        self.failure.get_or_insert(problem);
    }

    /// Adds the agent that `offers`, best first, are ways to reach.
    pub(super) fn add(&mut self, form: &Form, offers: &[(&Offer, Evidence)], from_txt: &Profile) {
        let Some((best, _)) = offers.first() else { return };
        let mut agent = Agent::new(self.name, best.protocol.clone(), []);
        agent.priority = best.service.priority;
        agent.realm = best.params.realm.clone();
        agent.policy = best.params.policy.clone();
        let is_legacy = matches!(form, Form::Legacy(_));
        agent.dialect = Some(if is_legacy { "dns-aid-legacy" } else { "dns-aid" }.into());

        let mut endpoints = Vec::new();
        for (offer, evidence) in offers {
            endpoints.extend(self.weigh(&mut agent, offer, evidence.clone()));
        }
        agent.endpoints = distinct(endpoints);
        from_txt.fill(&mut agent);
        self.agents.push(agent);
    }

    /// The endpoints of one offer. The first descriptor that can be read describes the agent.
    fn weigh(&mut self, agent: &mut Agent, offer: &Offer, evidence: Evidence) -> Vec<Endpoint> {
        let mut bare = Endpoint::new(offer.service.origin());
        bare.protocol_version = offer.params.protocol_version.clone();
        match evidence {
            Evidence::Read { descriptor, served, is_pinned } => {
                self.freshness = self.freshness.and(served.freshness);
                if agent.document.is_none() {
                    descriptor.profile.fill(agent);
                    agent.document = Some(served.document.clone());
                    agent.trust.pinned = is_pinned;
                }
                match descriptor.refine(&bare, &offer.protocol) {
                    Ok(endpoints) => return endpoints,
                    Err(problem) => self.note(problem.about(&served.document.url)),
                }
            }
            Evidence::Lacking(note) => note.into_iter().for_each(|note| self.note(note)),
            Evidence::Unreachable(problem) => self.fail(problem),
            Evidence::Suspect(problem) => _ = self.suspicion.get_or_insert(problem),
            Evidence::Tampered(problem) => _ = self.refusal.get_or_insert(problem),
        }
        vec![bare]
    }

    pub(super) fn into_item(mut self) -> Item {
        let freshness = self.freshness;
        let mut finding = if let Some(problem) = self.refusal {
            if self.agents.is_empty() {
                // Bogus records are not read, so only the name can block it elsewhere.
                self.agents.extend(PROTOCOLS.map(|protocol| Agent::new(self.name, protocol, [])));
            }
            Finding::Refused {
                problem: problem.about(self.name),
                claimed: self.agents,
                ttl: self.lease.ttl.min(Freshness::UNSTATED.ttl),
            }
        } else if let Some(problem) = self.suspicion {
            problem.into()
        } else if let Some(problem) = self.failure {
            let partial = (!self.agents.is_empty()).then_some((self.agents, freshness));
            Finding::Failed { problem, partial }
        } else if !self.agents.is_empty() {
            Finding::Found(self.agents, freshness)
        } else if !self.skipped.is_empty() {
            self.skipped.remove(0).into()
        } else {
            Finding::Absent(self.lease.ttl)
        };
        self.lease.vouch_for(&mut finding);
        let mut item = Item::new(self.name, finding);
        item.notes = [self.skipped, self.notes].concat();
        item
    }
}
