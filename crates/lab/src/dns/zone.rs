//! The records, and what an authority would say about them.

use std::ops::{Deref, DerefMut};

use agent_locus_dns::support::{End, RecordTree};
use hickory_server::proto::{
    op::ResponseCode,
    rr::{Name, RData, Record, RecordType, rdata::SOA},
};

const DEFAULT_NEGATIVE_TTL: u32 = 60;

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

/// Every name there is. No test has to write an SOA record.
pub(super) struct Zone {
    tree: RecordTree,
    pub(super) negative_ttl: u32,
}

impl Default for Zone {
    fn default() -> Self {
        Self { tree: RecordTree::default(), negative_ttl: DEFAULT_NEGATIVE_TTL }
    }
}

impl Zone {
    pub(super) fn answer(&self, name: &Name, wanted: RecordType) -> Answer {
        let (records, end) = self.follow(name, wanted, |_| true);
        let (code, soa) = match end {
            End::Found => (ResponseCode::NoError, None),
            End::NoData(name) => (ResponseCode::NoError, Some(self.soa(&name))),
            End::NoName(name) => (ResponseCode::NXDomain, Some(self.soa(&name))),
            End::Elsewhere(_) | End::Loop => (ResponseCode::ServFail, None),
        };
        Answer { code, records, soa }
    }

    /// Each second-level domain that exists is a zone; its parent answers for any other.
    pub(super) fn soa(&self, name: &Name) -> Record {
        let domain = name.trim_to(2);
        let apex = if self.exists(&domain) { domain } else { name.trim_to(1) };
        let soa = SOA::new(apex.clone(), apex.clone(), 1, 3600, 600, 86_400, self.negative_ttl);
        Record::from_rdata(apex, self.negative_ttl, RData::SOA(soa))
    }
}

impl Deref for Zone {
    type Target = RecordTree;

    fn deref(&self) -> &RecordTree {
        &self.tree
    }
}

impl DerefMut for Zone {
    fn deref_mut(&mut self) -> &mut RecordTree {
        &mut self.tree
    }
}
