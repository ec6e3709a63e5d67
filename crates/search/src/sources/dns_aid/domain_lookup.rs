//! Looking up the agents of one domain, each beside the others.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Item, Problem, ProblemKind, Protocol};
use agent_locus_net::dns::{Lookup, Validity};
use agent_locus_net::walk::Walk;
use futures_util::FutureExt;
use futures_util::future::{join, join_all};
use tokio::sync::OnceCell;

use super::agent_txt::AgentTxt;
use super::aliases::{self, Destination, Services, skipping};
use super::descriptor_fetch::{DescriptorResult, Descriptors};
use super::index::Index;
use super::item_builder::{Candidate, ItemBuilder};
use super::names::{Form, PROTOCOLS, own_name};
use super::params::Params;
use super::service::Service;
use super::signature::{self, SignatureCheck};
use crate::sources::malformed;

/// The index if there is one, and how long that holds.
type IndexLookup = Result<(Option<Index>, Validity), Problem>;
/// The TXT records, and how long that holds.
type AgentTxtLookup = Result<(Arc<AgentTxt>, Validity), Problem>;

pub(in crate::sources) struct DomainLookup<'a> {
    walk: &'a Walk<'a>,
    pub(super) domain: &'a str,
    index: OnceCell<IndexLookup>,
    descriptors: Descriptors<'a>,
}

impl<'a> DomainLookup<'a> {
    pub(in crate::sources) fn new(walk: &'a Walk<'a>, domain: &'a str) -> Self {
        Self { walk, domain, index: OnceCell::new(), descriptors: Descriptors::new(walk) }
    }

    pub(super) async fn index(&self) -> &IndexLookup {
        let read = async || {
            let name = format!("_index._agents.{}", self.domain);
            let (records, validity) = self.walk.txt(&name).await?.into_parts();
            Ok((Index::read(&records), validity))
        };
        self.index.get_or_init(read).await
    }

    /// The agent `name`, wherever it is. `listed` has its protocols if it came from the index.
    pub(super) async fn find(&self, name: &str, listed: Option<&BTreeSet<Protocol>>) -> Item {
        self.collect(name, listed).await.into_item()
    }

    /// The same for a name that another list gave, and whether DNS has withdrawn it outright.
    pub(in crate::sources) async fn confirm(&self, name: &str) -> (Item, bool) {
        let item = self.collect(name, None).await;
        let is_withdrawn = item.is_withdrawn;
        (item.into_item(), is_withdrawn)
    }

    async fn collect<'n>(
        &self,
        name: &'n str,
        listed: Option<&BTreeSet<Protocol>>,
    ) -> ItemBuilder<'n> {
        let mut item = ItemBuilder::new(name);
        if let Some(Ok((_, index))) = listed.and(self.index.get()) {
            item.require_proof_of(*index);
        }
        let mut fallbacks = vec![Form::Walkable];
        match listed.filter(|protocols| !protocols.is_empty()) {
            Some(protocols) => fallbacks.extend(protocols.iter().cloned().map(Form::Legacy)),
            None => fallbacks.extend(PROTOCOLS.map(Form::Legacy)),
        }
        if listed.is_none() && name == own_name(self.domain) {
            fallbacks.push(Form::Own);
        }
        let is_published =
            self.look_up_forms(name, vec![vec![Form::Flat], fallbacks], &mut item).await;
        if listed.is_some() && !is_published {
            let message =
                format!("the index lists {name}, but {name}.{} has no record", self.domain);
            item.note(Problem::new(ProblemKind::Missing, message));
        }
        item
    }

    /// The agent `name`, under that one form of its name.
    pub(super) async fn find_as(&self, name: &str, form: Form) -> Item {
        let mut item = ItemBuilder::new(name);
        self.look_up_forms(name, vec![vec![form]], &mut item).await;
        item.into_item()
    }

    /// The agents at the domain's entry points, which are called by the domain.
    pub(super) async fn find_entry_points(&self) -> Item {
        let mut item = ItemBuilder::new(self.domain);
        self.look_up_forms(self.domain, vec![Form::entry_points().into()], &mut item).await;
        item.into_item()
    }

    /// Asks for each round's names together, until a round has records. False if it is certain that
    /// none has.
    async fn look_up_forms(
        &self,
        name: &str,
        rounds: Vec<Vec<Form>>,
        item: &mut ItemBuilder<'_>,
    ) -> bool {
        let mut absence = Validity::UNLIMITED;
        'rounds: for forms in rounds {
            let follow = async |form: &Form| {
                let owner = form.owner(name, self.domain);
                aliases::follow(self.walk, &owner, self.domain, Some(form)).await
            };
            let destinations = join_all(forms.iter().map(follow)).await;
            let mut is_settled = false;
            for (form, destination) in forms.iter().zip(destinations) {
                match destination {
                    Ok(Destination::Nothing(validity)) => {
                        item.require_proof_of(validity);
                        absence = absence.and(validity);
                        continue;
                    }
                    Ok(Destination::Withdrawn(validity)) if form.is_entry_point() => {
                        absence = absence.and(validity);
                        continue;
                    }
                    Ok(Destination::Withdrawn(validity)) if !is_settled => {
                        absence = absence.and(validity);
                        item.is_withdrawn = true;
                        break 'rounds;
                    }
                    Ok(Destination::Withdrawn(_)) => {}
                    Ok(Destination::Services(services)) => {
                        self.describe(name, form, services, item).await;
                    }
                    Err(problem) => item.fail_in_dns(problem),
                }
                is_settled = true;
                // Only the names that are each for one protocol add up.
                if !matches!(form, Form::Legacy(_) | Form::EntryPoint(_)) {
                    break;
                }
            }
            if is_settled {
                return true;
            }
        }
        item.limit(absence);
        false
    }

    async fn describe(
        &self,
        name: &str,
        form: &Form,
        services: Services,
        item: &mut ItemBuilder<'_>,
    ) {
        let Services { owner, usable, skipped, validity } = services;
        item.limit(validity);
        item.skip(skipped);

        // TXT is asked beside the descriptors, unless it may be what says where they are.
        let txt = self.agent_txt(&owner).shared();
        let mut candidates = Vec::new();
        for service in usable {
            let params = match &service.params {
                Some(params) => Ok(params.clone()),
                None => (txt.clone().await)
                    .map_or(Ok(Params::default()), |(it, _)| Params::read(&it.svcb_params)),
            };
            let Ok(params) = params.map_err(|why| item.skip([skipping(&owner, why)])) else {
                continue;
            };
            if let Some(note) = params.unfetched_cap() {
                item.note(note);
            }
            let protocols = match service.protocol(&params) {
                Some(protocol) => vec![protocol],
                None => self.implied_protocols(name, form, &service, item).await,
            };
            if protocols.is_empty() && (service.params.is_some() || service.other_alpn.is_some()) {
                let why = malformed("it names no agent protocol that is known, and no index does");
                item.note(skipping(&owner, why));
            }
            candidates.extend(protocols.into_iter().map(|protocol| Candidate {
                service: service.clone(),
                protocol,
                params: params.clone(),
            }));
        }

        let agents = by_agent(&candidates);
        let fetching = join_all(agents.iter().map(|candidates| {
            join(self.fetch_descriptors(form, candidates), self.check(name, form, candidates))
        }));
        let (agents, txt) = join(fetching, txt).await;
        let agent_txt = txt.map(|(agent_txt, validity)| {
            item.limit(validity);
            agent_txt
        });
        let agent_txt = agent_txt.map_err(|problem| item.fail_in_dns(problem)).unwrap_or_default();
        for (candidates, checks) in agents {
            item.add(form, &candidates, &agent_txt.profile);
            item.apply_signatures(checks, self.domain, &self.walk.request);
        }
    }

    /// What comes of the signature on each of one agent's candidates.
    async fn check(
        &self,
        name: &str,
        form: &Form,
        candidates: &[&Candidate],
    ) -> Vec<SignatureCheck> {
        if candidates.iter().all(|candidate| candidate.params.signatures.is_empty()) {
            return Vec::new();
        }
        let signed_name = || form.signed_name(name, self.domain);
        let checks =
            candidates.iter().map(|it| signature::check(self.walk, signed_name(), self.domain, it));
        join_all(checks.collect::<Vec<_>>()).await
    }

    async fn agent_txt(&self, owner: &str) -> AgentTxtLookup {
        let lookup = self.walk.txt(owner).await?;
        let validity = lookup.validity();
        Ok(match lookup {
            Lookup::Found(found) => (Arc::new(AgentTxt::read(&found.data)), validity),
            // Most agents have none, and a zone's short negative TTL is no word on their lifetime.
            Lookup::Absent { .. } => (Arc::default(), Validity { ttl: Duration::MAX, ..validity }),
        })
    }

    /// The protocols of a record that names none: that of its own name, or else the index's.
    async fn implied_protocols(
        &self,
        name: &str,
        form: &Form,
        service: &Service,
        item: &mut ItemBuilder<'_>,
    ) -> Vec<Protocol> {
        if let Form::Legacy(protocol) | Form::EntryPoint(protocol) = form {
            return vec![protocol.clone()];
        }
        match self.index().await {
            Ok((index, validity)) => {
                item.limit(*validity);
                let listed = index.as_ref().and_then(|index| index.agents.get(name));
                match (listed, &service.other_alpn) {
                    (Some(_), Some(protocol)) => vec![protocol.clone()],
                    _ => listed.into_iter().flatten().cloned().collect(),
                }
            }
            Err(problem) => {
                item.fail_in_dns(problem.clone());
                Vec::new()
            }
        }
    }

    /// The descriptor for each of one agent's candidates. One with no descriptor shares the best one's.
    async fn fetch_descriptors<'o>(
        &self,
        form: &Form,
        candidates: &[&'o Candidate],
    ) -> Vec<(&'o Candidate, DescriptorResult)> {
        let named_by = |candidate: &'o Candidate| {
            let urls = candidate.params.descriptor_urls(&candidate.service);
            (!urls.is_empty()).then_some((urls, candidate.params.pin.as_deref()))
        };
        let descriptor_result = async |candidate: &'o Candidate| {
            let named =
                named_by(candidate).or_else(|| candidates.iter().copied().find_map(named_by));
            if form.is_entry_point() {
                return Box::pin(self.descriptors.of_entry_point(candidate, named)).await;
            }
            match named {
                Some((urls, pin)) => self.descriptors.named(&urls, pin).await,
                None if candidate.protocol == Protocol::A2a => {
                    Box::pin(self.descriptors.card_of(candidate)).await
                }
                None => DescriptorResult::Lacking { not_found: None },
            }
        };
        let all =
            join_all(candidates.iter().copied().map(descriptor_result).collect::<Vec<_>>()).await;
        candidates.iter().copied().zip(all).collect()
    }
}

/// The candidates of each agent, in the order that they had.
fn by_agent(candidates: &[Candidate]) -> Vec<Vec<&Candidate>> {
    let mut agents: Vec<Vec<&Candidate>> = Vec::new();
    for candidate in candidates {
        match agents.iter_mut().find(|known| known.iter().all(|it| it.is_same_agent(candidate))) {
            Some(known) => known.push(candidate),
            None => agents.push(vec![candidate]),
        }
    }
    agents
}
