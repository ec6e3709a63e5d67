//! Building an item from an agent's records.

use std::collections::HashSet;
use std::time::Duration;

use agent_locus_core::Request;
use agent_locus_core::{Agent, Endpoint, Finding, Freshness, Item, Problem, ProblemKind, Protocol};
use agent_locus_net::dns::Validity;

use super::descriptor_fetch::DescriptorResult;
use super::names::{Form, PROTOCOLS};
use super::params::Params;
use super::service::Service;
use super::signature::{SignatureCheck, Verdict, signer};
use crate::sources::common::profile::Profile;
use crate::sources::{MAX_LIST_ITEMS, take_limit};

/// A record for one protocol, with its private keys from wherever they were.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) service: Service,
    pub(super) protocol: Protocol,
    pub(super) params: Params,
}

impl Candidate {
    /// Whether the two are ways to reach one agent. Filters must not pass one on the other's terms.
    pub(super) fn is_same_agent(&self, other: &Self) -> bool {
        (&self.protocol, &self.params.realm, &self.params.policy)
            == (&other.protocol, &other.params.realm, &other.params.policy)
    }
}

/// Builds one name's item from its records.
pub(super) struct ItemBuilder<'a> {
    name: &'a str,
    agents: Vec<Agent>,
    freshness: Freshness,
    /// The part of the freshness that is DNS's, which is how long a refusal or absence stands.
    validity: Validity,
    /// Why records were not used.
    skipped: Vec<Problem>,
    notes: Vec<Problem>,
    failure: Option<Problem>,
    suspicion: Option<Problem>,
    refusal: Option<Problem>,
    /// The 404 where a card might have been.
    not_found: Option<Problem>,
    /// Whether the publisher says outright that there is no such agent.
    pub(super) is_withdrawn: bool,
}

impl<'a> ItemBuilder<'a> {
    pub(super) fn new(name: &'a str) -> Self {
        Self {
            name,
            agents: Vec::new(),
            freshness: Freshness::ttl(Duration::MAX),
            validity: Validity::UNLIMITED,
            skipped: Vec::new(),
            notes: Vec::new(),
            failure: None,
            suspicion: None,
            refusal: None,
            not_found: None,
            is_withdrawn: false,
        }
    }

    pub(super) fn limit(&mut self, validity: Validity) {
        self.validity = self.validity.and(validity);
    }

    /// For an answer that led to the agent, and has no bearing on how long it is fresh.
    pub(super) fn require_proof_of(&mut self, validity: Validity) {
        self.limit(Validity { ttl: Duration::MAX, ..validity });
    }

    pub(super) fn fail_in_dns(&mut self, problem: Problem) {
        self.limit(Validity::UNPROVEN);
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

    /// Adds the agent that `candidates`, best first, are ways to reach.
    pub(super) fn add(
        &mut self,
        form: &Form,
        candidates: &[(&Candidate, DescriptorResult)],
        from_txt: &Profile,
    ) {
        let Some((best, _)) = candidates.first() else { return };
        let mut agent = Agent::new(self.name, best.protocol.clone(), []);
        agent.priority = best.service.priority;
        agent.realm = best.params.realm.clone();
        agent.policy = best.params.policy.clone();
        let dialect = match form {
            Form::Legacy(_) => "dns-aid-legacy",
            Form::EntryPoint(_) => Agent::ENTRY_POINT_DIALECT,
            Form::Flat | Form::Walkable | Form::Own => "dns-aid",
        };
        agent.dialect = Some(dialect.into());

        let mut endpoints = Vec::new();
        for (candidate, descriptor_result) in candidates {
            let own = self.endpoints_of(&mut agent, form, candidate, descriptor_result.clone());
            endpoints.extend(with_priority(&own, candidate.service.priority));
        }
        agent.endpoints = first_of_each(endpoints);
        from_txt.fill(&mut agent);
        self.agents.reserve_exact(1);
        self.agents.push(agent);
    }

    /// Gives the agent that was added last the trust of the weakest of its records' `checks`.
    pub(super) fn apply_signatures(
        &mut self,
        checks: Vec<SignatureCheck>,
        domain: &str,
        request: &Request,
    ) {
        let verdicts: Vec<_> =
            checks.into_iter().map(|check| self.record_signature(check)).collect();
        let weakest = verdicts.iter().flatten().max();
        let (Some(weakest), Some(agent)) = (weakest, self.agents.last_mut()) else { return };
        let ends: Option<Vec<_>> = verdicts.iter().map(|it| it.and_then(Verdict::ends)).collect();
        match ends.and_then(|ends| ends.into_iter().min()) {
            Some(ends) => {
                agent.trust.signed = true;
                agent.signer = Some(signer(domain));
                self.freshness = self.freshness.lapsing_in(ends.since(request.now));
                let warning = request.expiry_warning("the record's signature", ends);
                self.notes.extend(warning.map(|it| it.about(self.name)));
            }
            None if weakest.ends().is_some() => {
                let message = "only some of its records have a signature";
                return self.note(Problem::new(ProblemKind::Unverified, message).about(self.name));
            }
            None => {}
        }
        agent.trust.signature = Some(weakest.report().0);
    }

    /// Takes note of what is wrong with one record's signature. `None` if it has none.
    fn record_signature(&mut self, check: SignatureCheck) -> Option<Verdict> {
        let name = self.name;
        let about_keys = |problem: Problem| problem.about(format_args!("the keys of {name}"));
        match check {
            SignatureCheck::Unsigned => return None,
            SignatureCheck::Unchecked(problem) => self.fail(about_keys(problem)),
            SignatureCheck::Suspect(problem) => {
                _ = self.suspicion.get_or_insert(about_keys(problem))
            }
            SignatureCheck::Judged(verdict) => {
                let message = format!("the record's signature {}", verdict.report().1);
                if verdict.is_tampering() {
                    self.refusal.get_or_insert(Problem::new(ProblemKind::Tampered, message));
                } else if verdict.ends().is_none() {
                    self.note(Problem::new(ProblemKind::Unverified, message).about(name));
                }
                return Some(verdict);
            }
        }
        Some(Verdict::NoKey)
    }

    /// The endpoints of one candidate. The first descriptor that can be read describes the agent.
    fn endpoints_of(
        &mut self,
        agent: &mut Agent,
        form: &Form,
        candidate: &Candidate,
        descriptor_result: DescriptorResult,
    ) -> Vec<Endpoint> {
        let mut bare = Endpoint::new(candidate.service.origin());
        bare.protocol_version = candidate.params.protocol_version.clone();
        match descriptor_result {
            DescriptorResult::Read { descriptor, served, is_pinned } => {
                self.freshness = self.freshness.and(served.freshness);
                if let Some(problem) = descriptor.omission.clone() {
                    self.fail(problem);
                }
                if agent.document.is_none() {
                    descriptor.profile.fill(agent);
                    agent.document = Some(served.document.clone());
                    agent.trust.pinned = is_pinned;
                }
                match descriptor.refine(&bare, &candidate.protocol) {
                    Ok(endpoints) => return endpoints,
                    // An entry point often names only the site, whose card says where the agent is.
                    // A signature is for the record's own host, so it allows no other.
                    Err(_)
                        if form.is_entry_point()
                            && candidate.params.signatures.is_empty()
                            && let Some(endpoints) = descriptor.card_for(&candidate.protocol) =>
                    {
                        return endpoints.to_vec();
                    }
                    Err(problem) => self.note(problem.about(&served.document.url)),
                }
            }
            DescriptorResult::Lacking { not_found } => {
                self.not_found = self.not_found.take().or(not_found)
            }
            DescriptorResult::Unavailable(problem) => self.fail(problem),
            DescriptorResult::Suspect(problem) => _ = self.suspicion.get_or_insert(problem),
            DescriptorResult::Tampered(problem) => _ = self.refusal.get_or_insert(problem),
        }
        vec![bare]
    }

    pub(super) fn into_item(mut self) -> Item {
        let freshness = self.freshness;
        if let Some(limit) = take_limit(&mut self.skipped) {
            self.fail(limit);
        }
        let mut finding = if let Some(problem) = self.refusal {
            if self.agents.is_empty() {
                // Bogus records are not read, so only the name can block it elsewhere.
                self.agents.extend(PROTOCOLS.map(|protocol| Agent::new(self.name, protocol, [])));
            }
            Finding::Refused {
                problem: problem.about(self.name),
                claimed: self.agents,
                ttl: self.validity.ttl.min(Freshness::UNSTATED.ttl),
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
            Finding::Absent(self.validity.ttl)
        };
        self.validity.apply_to(&mut finding);
        let not_found = self.not_found.filter(|_| matches!(finding, Finding::Found(..)));
        let mut item = Item::new(self.name, finding);
        item.not_found = not_found;
        item.notes = [self.skipped, self.notes].concat();
        item
    }
}

/// Gives a record's priority to its best endpoints of each binding. Any others that its card lists
/// are not their equals, and rank by position.
fn with_priority(endpoints: &[Endpoint], priority: u16) -> impl Iterator<Item = Endpoint> {
    endpoints.iter().map(move |endpoint| {
        let best = endpoints.iter().find(|it| it.binding == endpoint.binding).unwrap_or(endpoint);
        let is_best =
            best == endpoint || (best.priority.is_some() && best.priority == endpoint.priority);
        let mut ranked = endpoint.clone();
        ranked.priority = is_best.then_some(priority);
        ranked
    })
}

/// An endpoint that several records lead to has the priority of the best.
fn first_of_each(endpoints: Vec<Endpoint>) -> Vec<Endpoint> {
    let mut seen = HashSet::new();
    let is_new = |endpoint: &Endpoint| {
        let mut unranked = endpoint.clone();
        unranked.priority = None;
        seen.insert(unranked)
    };
    endpoints.into_iter().filter(is_new).take(MAX_LIST_ITEMS).collect()
}
