//! Records by name, and following a question through their aliases and wildcards.

use std::collections::BTreeMap;

use hickory_resolver::proto::rr::rdata::svcb::SVCB;
use hickory_resolver::proto::rr::{Name, RData, Record, RecordType};

const MAX_ALIASES: usize = 16;

/// Records by their owner's name.
#[derive(Default)]
pub struct RecordTree {
    /// In DNS order, where a name's descendants come right after it. No list is empty.
    records: BTreeMap<Name, Vec<Record>>,
}

/// How following a question has ended.
pub enum End {
    /// With records of the type that was asked for.
    Found,
    /// At a name that has no such records.
    NoData(Name),
    /// At a name that does not exist.
    NoName(Name),
    /// At a name that another server has to be asked about.
    Elsewhere(Name),
    /// Its aliases loop.
    Loop,
}

impl RecordTree {
    /// Adds a record beside those that its name has.
    pub fn add(&mut self, record: Record) {
        self.records.entry(record.name.clone()).or_default().push(record);
    }

    /// Removes the records of `name` whose type is `unwanted`.
    pub fn remove(&mut self, name: &Name, unwanted: impl Fn(RecordType) -> bool) {
        if let Some(records) = self.records.get_mut(name) {
            records.retain(|record| !unwanted(record.record_type()));
            if records.is_empty() {
                self.records.remove(name);
            }
        }
    }

    /// The records of exactly `name`.
    pub fn at(&self, name: &Name) -> &[Record] {
        self.records.get(name).map_or(&[], Vec::as_slice)
    }

    /// The names that have records, in DNS order.
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.records.keys()
    }

    /// The answer section for a question. It is followed as long as each name `is_here`.
    pub fn follow<'a>(
        &'a self,
        mut name: &'a Name,
        wanted: RecordType,
        is_here: impl Fn(&Name) -> bool,
    ) -> (Vec<Record>, End) {
        let mut answers = Vec::new();
        while answers.len() <= MAX_ALIASES {
            if !is_here(name) {
                return (answers, End::Elsewhere(name.clone()));
            }
            let source = self.source(name);
            let here = self.at(&source);
            let owned =
                |record: &Record| Record::from_rdata(name.clone(), record.ttl, record.data.clone());
            // One record set is answer enough to a question for all (RFC 8482).
            let wanted = match (wanted, here.first()) {
                (RecordType::ANY, Some(first)) => first.record_type(),
                _ => wanted,
            };
            let mut matching = here.iter().filter(|it| it.record_type() == wanted).peekable();
            if matching.peek().is_some() {
                answers.extend(matching.map(owned));
                return (answers, End::Found);
            }
            let alias = here.iter().find_map(|record| match &record.data {
                RData::CNAME(target) => Some((record, &target.0)),
                _ => None,
            });
            let Some((alias, target)) = alias else {
                let end = if self.exists(&source) { End::NoData } else { End::NoName };
                return (answers, end(name.clone()));
            };
            answers.push(owned(alias));
            name = target;
        }
        (Vec::new(), End::Loop)
    }

    /// Where the records for `name` are stored: there, or at a wildcard.
    pub fn source(&self, name: &Name) -> Name {
        self.wildcard_for(name).filter(|it| self.exists(it)).unwrap_or_else(|| name.clone())
    }

    /// Where a wildcard would have to be to match `name`, if that does not exist (RFC 4592).
    pub fn wildcard_for(&self, name: &Name) -> Option<Name> {
        let mut ancestors = (0..=name.iter().len()).rev().map(|labels| name.trim_to(labels));
        ancestors.find(|it| self.exists(it)).filter(|it| it != name)?.prepend_label("*").ok()
    }

    /// A name without records still exists if anything lies beneath it (RFC 8020).
    pub fn exists(&self, name: &Name) -> bool {
        self.records.range(name..).next().is_some_and(|(next, _)| name.zone_of(next))
    }
}

pub(crate) fn binding(record: &Record) -> Option<&SVCB> {
    match &record.data {
        RData::SVCB(binding) => Some(binding),
        RData::HTTPS(binding) => Some(&binding.0),
        _ => None,
    }
}

/// The host that an SVCB or HTTPS record names.
pub fn service_target(record: &Record) -> Option<&Name> {
    let binding = binding(record)?;
    match (binding.target_name.is_root(), binding.svc_priority) {
        (true, 0) => None,
        (true, _) => Some(&record.name),
        (false, _) => Some(&binding.target_name),
    }
}
