//! The records, and what an authority would say about them.

use std::collections::BTreeMap;

use hickory_server::proto::{
    op::ResponseCode,
    rr::{Name, RData, Record, RecordType, rdata::SOA},
};

const DEFAULT_NEGATIVE_TTL: u32 = 60;
const MAX_ALIASES: usize = 16;

#[derive(Clone)]
pub(super) struct Answer {
    pub(super) code: ResponseCode,
    pub(super) records: Vec<Record>,
    /// Present when the name or the type is absent.
    pub(super) soa: Option<Record>,
}

impl Answer {
    pub(super) fn failure(code: ResponseCode) -> Self {
        Self { code, records: Vec::new(), soa: None }
    }
}

pub(super) struct Zone {
    /// In DNS order, where a name's descendants come right after it. No list is empty.
    records: BTreeMap<Name, Vec<Record>>,
    pub(super) negative_ttl: u32,
}

impl Default for Zone {
    fn default() -> Self {
        Self { records: BTreeMap::new(), negative_ttl: DEFAULT_NEGATIVE_TTL }
    }
}

impl Zone {
    pub(super) fn add(&mut self, record: Record) {
        self.records.entry(record.name.clone()).or_default().push(record);
    }

    pub(super) fn remove(&mut self, name: &Name, unwanted: impl Fn(RecordType) -> bool) {
        if let Some(records) = self.records.get_mut(name) {
            records.retain(|record| !unwanted(record.record_type()));
            if records.is_empty() {
                self.records.remove(name);
            }
        }
    }

    pub(super) fn at(&self, name: &Name) -> &[Record] {
        self.records.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn answer<'a>(&'a self, mut name: &'a Name, wanted: RecordType) -> Answer {
        let mut records = Vec::new();
        while records.len() <= MAX_ALIASES {
            let source = self.source(name);
            let here = self.at(&source);
            let owned = |record: &Record| {
                let mut record = record.clone();
                record.name = name.clone();
                record
            };
            let mut matching = here.iter().filter(|it| it.record_type() == wanted).peekable();
            if matching.peek().is_some() {
                records.extend(matching.map(owned));
                return Answer { code: ResponseCode::NoError, records, soa: None };
            }
            let alias = here.iter().find_map(|record| match &record.data {
                RData::CNAME(target) => Some((record, &target.0)),
                _ => None,
            });
            let Some((alias, target)) = alias else {
                let code = if self.exists(&source) {
                    ResponseCode::NoError
                } else {
                    ResponseCode::NXDomain
                };
                return Answer { code, records, soa: Some(self.soa(name)) };
            };
            records.push(owned(alias));
            name = target;
        }
        Answer::failure(ResponseCode::ServFail)
    }

    /// Each second-level domain that exists is a zone; its parent answers for any other.
    pub(super) fn soa(&self, name: &Name) -> Record {
        let domain = name.trim_to(2);
        let apex = if self.exists(&domain) { domain } else { name.trim_to(1) };
        let soa = SOA::new(apex.clone(), apex.clone(), 1, 3600, 600, 86_400, self.negative_ttl);
        Record::from_rdata(apex, self.negative_ttl, RData::SOA(soa))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &Name> {
        self.records.keys()
    }

    /// Where the records for `name` are stored: there, or at a wildcard.
    pub(super) fn source(&self, name: &Name) -> Name {
        self.wildcard_for(name).filter(|it| self.exists(it)).unwrap_or_else(|| name.clone())
    }

    /// Where a wildcard would have to be to match `name`, if that does not exist (RFC 4592).
    pub(super) fn wildcard_for(&self, name: &Name) -> Option<Name> {
        let mut ancestors = (0..=name.iter().len()).rev().map(|labels| name.trim_to(labels));
        ancestors.find(|it| self.exists(it)).filter(|it| it != name)?.prepend_label("*").ok()
    }

    /// A name without records still exists if anything lies beneath it (RFC 8020).
    pub(super) fn exists(&self, name: &Name) -> bool {
        self.records.range(name..).next().is_some_and(|(next, _)| name.zone_of(next))
    }
}
