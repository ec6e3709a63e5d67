//! `dns-aid`: a TXT index of names, with SVCB records and a descriptor for each.

mod agent_txt;
mod aliases;
mod descriptor;
mod descriptor_fetch;
mod domain_lookup;
#[cfg(fuzzing)]
pub mod fuzzing;
pub(crate) mod index;
mod item_builder;
pub(crate) mod names;
pub(crate) mod params;
pub(super) mod pointers;
pub(crate) mod selection;
mod service;
mod signature;

use std::collections::BTreeSet;
use std::time::Duration;

use agent_locus_core::async_trait;
use agent_locus_core::{Answer, Finding, Item, Listing, Request, Source, SourceId, Stage, Target};
use agent_locus_net::Network;
use agent_locus_net::task::with_background;
use agent_locus_net::walk::Walk;
use futures_util::FutureExt as _;
use futures_util::future::{join, join_all};
use smol_str::SmolStr;

pub(super) use self::domain_lookup::DomainLookup;
use self::index::MAX_ENTRIES;
pub(super) use self::index::is_index;
use self::names::{Form, is_agent_name, own_name};
use super::{nothing_to_say, take_limit};

/// For a name that DNS-AID cannot have.
const NEVER_PUBLISHED: Finding = Finding::Absent(Duration::from_secs(3600));

pub(super) struct DnsAid(pub(super) Network);

#[async_trait]
impl Source for DnsAid {
    fn id(&self) -> SourceId {
        SourceId::new("dns-aid")
    }

    fn stage(&self) -> Stage {
        Stage::Dns
    }

    fn looks_up_names(&self) -> bool {
        true
    }

    fn carries_hints(&self) -> bool {
        true
    }

    fn describe(&self, target: &Target) -> String {
        match target.domain().and_then(|domain| Form::of(domain.as_str())) {
            Some(_) => format!("SVCB {target}"),
            None => format!("TXT _index._agents.{target}"),
        }
    }

    async fn look_up(&self, request: &Request) -> Answer {
        let Some(target) = request.target.domain() else { return nothing_to_say() };
        let walk = Walk::begin(&self.0, request);
        walk.expect_fetches();
        let target = target.as_str();
        let answer = match (Form::of(target), &request.items) {
            (Some((form, name, domain)), _) => {
                as_whole_answer(DomainLookup::new(&walk, domain).find_as(name, form).await)
            }
            (None, Some(names)) => named(&DomainLookup::new(&walk, target), names).await,
            (None, None) => listed(&DomainLookup::new(&walk, target)).await,
        };
        walk.finish(answer)
    }
}

async fn listed(domain_lookup: &DomainLookup<'_>) -> Answer {
    // Most domains have no index, and would wait a second round trip if these were asked after it.
    let own = domain_lookup.find_as(own_name(domain_lookup.domain), Form::Own);
    let without_index = join(own, domain_lookup.find_entry_points()).boxed().shared();
    let (index, ttl) = match with_background(domain_lookup.index(), without_index.clone()).await {
        Ok((Some(index), validity)) => (index, validity.ttl),
        Ok((None, validity)) => return unlisted(without_index.await.into(), validity.ttl),
        Err(problem) => return Answer::failed(problem.clone()),
    };
    drop(without_index);
    let finding =
        index.agents.iter().map(|(name, protocols)| domain_lookup.find(name, Some(protocols)));
    let mut notes = index.notes.clone();
    let listing = take_limit(&mut notes).map_or(Listing::Complete(ttl), Listing::Failed);
    let mut answer = Answer::new(listing, join_all(finding).await);
    answer.notes = notes;
    answer
}

/// The agents that a domain can publish without an index. `ttl` is how long it has none.
fn unlisted(found: [Item; 2], mut ttl: Duration) -> Answer {
    let mut items = Vec::new();
    let mut notes = Vec::new();
    for item in found {
        if let Finding::Absent(absent_for) = item.finding {
            ttl = ttl.min(absent_for);
            notes.extend(item.notes);
        } else {
            items.push(item);
        }
    }
    let listing = if items.is_empty() { Listing::Absent(ttl) } else { Listing::Complete(ttl) };
    let mut answer = Answer::new(listing, items);
    answer.notes = notes;
    answer
}

async fn named(domain_lookup: &DomainLookup<'_>, names: &[SmolStr]) -> Answer {
    let names: BTreeSet<_> = names.iter().map(|name| name.to_lowercase()).collect();
    let find = async |name: String| {
        if is_agent_name(&name) || name == own_name(domain_lookup.domain) {
            domain_lookup.find(&name, None).await
        } else if name == domain_lookup.domain {
            Box::pin(domain_lookup.find_entry_points()).await
        } else {
            Item::new(name, NEVER_PUBLISHED)
        }
    };
    Answer::new(Listing::Unread, join_all(names.into_iter().take(MAX_ENTRIES).map(find)).await)
}

/// For a target that names one agent.
fn as_whole_answer(item: Item) -> Answer {
    let ttl = match &item.finding {
        Finding::Absent(ttl) => return Answer::absent(*ttl),
        Finding::Failed { problem, partial: None } => return Answer::failed(problem.clone()),
        Finding::Found(_, freshness) | Finding::Failed { partial: Some((_, freshness)), .. } => {
            freshness.ttl
        }
        Finding::Refused { ttl, .. } => *ttl,
    };
    Answer::new(Listing::Complete(ttl), vec![item])
}
