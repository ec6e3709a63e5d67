//! The zones that the server is the authority for.

mod file;
mod loader;
mod time_units;
pub(crate) mod tree;

use hickory_resolver::proto::op::{Message, OpCode, Query, ResponseCode};
use hickory_resolver::proto::rr::{DNSClass, Name, RData, Record, RecordType};

#[cfg(fuzzing)]
pub(crate) use self::file::{Defaults, Entry, parse};
pub(crate) use self::loader::ZoneLoader;
use self::tree::{End, RecordTree, service_target};

/// The records of all the zone files.
///
/// A name beneath an SOA record is answered from them alone. Any other is answered only for the types
/// that it has there, so a file without an SOA record lies over what the upstream servers say.
pub(crate) struct Zones {
    tree: RecordTree,
}

pub(crate) struct ZoneAnswer {
    pub(crate) message: Message,
    /// The name that another server has the rest of the answer for.
    pub(crate) continues_at: Option<Name>,
}

/// The closest name at or above another where a zone begins.
enum Cut<'a> {
    /// With its SOA record.
    Own(&'a Record),
    Delegated(Name),
}

impl Zones {
    pub(crate) fn new(records: impl IntoIterator<Item = Record>) -> Self {
        let mut tree = RecordTree::default();
        for record in records {
            if !tree.at(&record.name).contains(&record) {
                tree.add(record);
            }
        }
        Self { tree }
    }

    /// A name that is an alias and has other records too, which makes its answers contradict each other.
    pub(crate) fn conflict(&self) -> Option<&Name> {
        self.tree.names().find(|name| {
            let records = self.tree.at(name);
            records.len() > 1 && records.iter().any(|it| it.record_type() == RecordType::CNAME)
        })
    }

    pub(crate) fn has_authority_for(&self, name: &Name) -> bool {
        self.cut_above(name).is_some()
    }

    /// The SOA record that a denial of `name` carries (RFC 2308).
    pub(crate) fn soa_for(&self, name: &Name) -> Option<Record> {
        let Cut::Own(record) = self.cut_above(name)? else { return None };
        let RData::SOA(soa) = &record.data else { return None };
        Some(Record::from_rdata(
            record.name.clone(),
            record.ttl.min(soa.minimum),
            record.data.clone(),
        ))
    }

    /// `None` if the zones have nothing to say about `query`.
    pub(crate) fn answer(&self, query: &Query) -> Option<ZoneAnswer> {
        if self.tree.names().next().is_none() || query.query_class != DNSClass::IN {
            return None;
        }
        let wanted = query.query_type;
        let (answers, end) = self.tree.follow(&query.name, wanted, |name| self.has(name, wanted));
        let mut message = Message::response(0, OpCode::Query);
        message.add_query(query.clone());
        message.metadata.authoritative = true;
        let mut continues_at = None;
        match end {
            End::Found => {
                message.additionals = self.addresses(answers.iter().filter_map(service_target))
            }
            End::NoData(name) if wanted == RecordType::DS => {
                let in_parent = || self.soa_for(&name.base_name());
                message.authorities.extend(self.soa_for(&name).or_else(in_parent));
            }
            End::NoData(name) => message.authorities.extend(self.soa_for(&name)),
            End::NoName(name) => {
                message.metadata.response_code = ResponseCode::NXDomain;
                message.authorities.extend(self.soa_for(&name));
            }
            End::Elsewhere(name) => {
                message.metadata.authoritative = !answers.is_empty();
                match self.cut_above(&name) {
                    Some(Cut::Delegated(child)) => self.refer_to(&child, &mut message),
                    _ if answers.is_empty() => return None,
                    _ => {}
                }
                continues_at = Some(name);
            }
            End::Loop => message.metadata.response_code = ResponseCode::ServFail,
        }
        message.answers = answers;
        Some(ZoneAnswer { message, continues_at })
    }

    fn has(&self, name: &Name, wanted: RecordType) -> bool {
        let is_stored = |wanted| self.tree.at(name).iter().any(|it| it.record_type() == wanted);
        match self.cut_above(name) {
            Some(Cut::Own(_)) => true,
            // A zone's DS records are its parent's.
            Some(Cut::Delegated(child)) => wanted == RecordType::DS && child == *name,
            None => is_stored(wanted) || is_stored(RecordType::CNAME),
        }
    }

    fn cut_above(&self, name: &Name) -> Option<Cut<'_>> {
        let mut delegation = None;
        for labels in (0..=name.iter().len()).rev() {
            let ancestor = name.trim_to(labels);
            let records = self.tree.at(&ancestor);
            if let Some(soa) = records.iter().find(|it| it.record_type() == RecordType::SOA) {
                return Some(delegation.map_or(Cut::Own(soa), Cut::Delegated));
            }
            if records.iter().any(|it| it.record_type() == RecordType::NS) {
                delegation = Some(ancestor);
            }
        }
        None
    }

    fn refer_to(&self, child: &Name, message: &mut Message) {
        let mut hosts = Vec::new();
        for record in self.tree.at(child) {
            if let RData::NS(host) = &record.data {
                hosts.push(&host.0);
                message.authorities.push(record.clone());
            }
        }
        message.additionals = self.addresses(hosts);
    }

    fn addresses<'a>(&self, hosts: impl IntoIterator<Item = &'a Name>) -> Vec<Record> {
        let mut addresses = Vec::new();
        for record in hosts.into_iter().flat_map(|host| self.tree.at(host)) {
            if record.record_type().is_ip_addr() && !addresses.contains(record) {
                addresses.push(record.clone());
            }
        }
        addresses
    }
}
