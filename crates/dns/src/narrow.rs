//! Applying a hint to the records of an answer. An agent is left out only if its records show that
//! the hint does not want it.

use std::collections::HashSet;

use agent_locus_core::{Echo, Selector, Selectors};
use agent_locus_net::dns::Txt;
use agent_locus_search::support::dns_aid::{Selectable, index};
use hickory_resolver::proto::op::Query;
use hickory_resolver::proto::rr::rdata::TXT;
use hickory_resolver::proto::rr::{DNSClass, Name, RData, Record, RecordType};

use crate::zone::tree::binding;

/// Gives the answer section for a name and type, or `None` if that is not known.
type RecordsAt<'a> = dyn FnMut(&Name, RecordType) -> Option<Vec<Record>> + 'a;

/// Those of `selectors` that DNS data can decide for `query`, or `None` if a hint changes nothing
/// about it. For an index there may be none, since its agents are prefetched all the same.
pub(crate) fn applicable(query: &Query, selectors: &Selectors) -> Option<Selectors> {
    let decidable = Selectors { min_trust: None, jurisdiction: None, ..selectors.clone() };
    let is_applicable = match query.query_type {
        RecordType::TXT => domain_of_index(&query.name).is_some(),
        RecordType::SVCB | RecordType::HTTPS => decidable != Selectors::default(),
        _ => false,
    };
    (is_applicable && query.query_class == DNSClass::IN).then_some(decidable)
}

/// Takes the agents that `selectors` do not want out of the `answers` to `query`, and returns the echo.
pub fn narrow(
    query: &Query,
    answers: &mut Vec<Record>,
    selectors: &Selectors,
    records_at: &mut RecordsAt<'_>,
) -> Option<Echo> {
    let selectors = applicable(query, selectors)?;
    let echo = echo_of(&selectors, |_| true)?;
    match domain_of_index(&query.name).filter(|_| query.query_type == RecordType::TXT) {
        Some(domain) => narrow_index(answers, &domain, &selectors, records_at),
        None => {
            let is_pointer = points_to_catalog(&query.name);
            answers.retain(|record| match selectable(record, records_at) {
                Some(agent) if !is_pointer || agent.has_selectors() => agent.may_match(&selectors),
                _ => true,
            });
        }
    }
    Some(echo)
}

/// The echo that names each of `selectors` that is set and `was_applied`, unless there is none.
pub(crate) fn echo_of(selectors: &Selectors, was_applied: impl Fn(u8) -> bool) -> Option<Echo> {
    let set = [
        selectors.realm.is_some().then_some(Selector::Realm),
        selectors.transport.is_some().then_some(Selector::Transport),
        selectors.policy_required.then_some(Selector::PolicyRequired),
        selectors.min_trust.is_some().then_some(Selector::MinTrust),
        selectors.jurisdiction.is_some().then_some(Selector::Jurisdiction),
    ];
    let codes = set.into_iter().flatten().map(Selector::code);
    let applied_selectors: Vec<_> = codes.filter(|code| was_applied(*code)).collect();
    (!applied_selectors.is_empty()).then_some(Echo { applied_selectors })
}

/// Where the records are of the agents in `answers`, if `query` is for an index.
pub(crate) fn listed_agents(query: &Query, answers: &[Record]) -> Vec<Name> {
    let Some(domain) = domain_of_index(&query.name) else { return Vec::new() };
    let entries = answers.iter().filter_map(index_entries).flatten().take(index::MAX_ENTRIES);
    entries.filter_map(|entry| owner_of(&entry, &domain)).collect()
}

fn narrow_index(
    answers: &mut Vec<Record>,
    domain: &Name,
    selectors: &Selectors,
    records_at: &mut RecordsAt<'_>,
) {
    let mut judged = 0;
    for record in answers.iter_mut() {
        let Some(mut entries) = index_entries(record) else { continue };
        entries.retain(|entry| {
            judged += 1;
            judged > index::MAX_ENTRIES || may_be_wanted(entry, domain, selectors, records_at)
        });
        if let Ok(text) = TXT::try_new(index::write(&entries).0.into_iter()) {
            record.data = RData::TXT(text);
        }
    }
    // Two records may have been narrowed to the same text, which a set must not hold twice.
    let mut seen = HashSet::new();
    answers.retain(|record| seen.insert((record.name.clone(), record.data.clone())));
}

fn may_be_wanted(
    entry: &str,
    domain: &Name,
    selectors: &Selectors,
    records_at: &mut RecordsAt<'_>,
) -> bool {
    let Some(owner) = owner_of(entry, domain) else { return true };
    let Some(records) = records_at(&owner, RecordType::SVCB) else { return true };
    let records = records.iter().filter(|record| binding(record).is_some());
    let agents: Vec<_> = records.map(|record| selectable(record, records_at)).collect();
    // With no record here, it may be under another form of its name.
    agents.is_empty()
        || agents.iter().any(|agent| agent.as_ref().is_none_or(|agent| agent.may_match(selectors)))
}

fn selectable(record: &Record, records_at: &mut RecordsAt<'_>) -> Option<Selectable> {
    let txt = || Some(records_at(&record.name, RecordType::TXT)?.iter().filter_map(txt).collect());
    Selectable::of(binding(record)?, txt)
}

fn txt(record: &Record) -> Option<Txt> {
    match &record.data {
        RData::TXT(text) => Some(text.clone().into()),
        _ => None,
    }
}

fn index_entries(record: &Record) -> Option<Vec<String>> {
    index::entries(&txt(record)?)
}

fn owner_of(entry: &str, domain: &Name) -> Option<Name> {
    domain.prepend_label(index::entry(entry).0?.as_bytes()).ok()
}

fn domain_of_index(name: &Name) -> Option<Name> {
    begins_with(name, "_index").then(|| name.base_name().base_name())
}

fn points_to_catalog(name: &Name) -> bool {
    begins_with(name, "_index") || begins_with(name, "_catalog")
}

/// Whether `name` is `{label}._agents` under some domain.
fn begins_with(name: &Name, label: &str) -> bool {
    let mut labels = name.iter();
    [label, "_agents"]
        .iter()
        .all(|wanted| labels.next().is_some_and(|it| it.eq_ignore_ascii_case(wanted.as_bytes())))
}
