//! A builder for SVCB and HTTPS data.

use std::{collections::BTreeMap, net::Ipv4Addr};

use agent_locus_publish::support::ServiceRecord;
use agent_locus_search::support::dns_aid;
use hickory_server::proto::rr::rdata::svcb::{
    Alpn, IpHint, Mandatory, SVCB, SvcParamKey, SvcParamValue, Unknown,
};

use super::name;
use crate::Error;

/// The data of an SVCB or HTTPS record. Parameters may be set in any order.
///
/// ```
/// use agent_locus_lab::{Record, Svcb};
///
/// let binding = Svcb::new(1, "agents.shop.test").alpn(["mcp"]).port(443).key(Svcb::REALM, "prod");
/// let record = Record::svcb(binding).ttl(60);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Svcb {
    priority: u16,
    target: String,
    params: BTreeMap<u16, SvcParamValue>,
}

impl Svcb {
    /// DNS-AID's key for the URL of the descriptor.
    pub const CAP: u16 = dns_aid::CAP;
    /// DNS-AID's key for the digest of the descriptor.
    pub const CAP_SHA256: u16 = dns_aid::CAP_SHA256;
    /// DNS-AID's key for the agent protocol, where `alpn` does not give it.
    pub const BAP: u16 = dns_aid::BAP;
    /// DNS-AID's key for the URI of a policy.
    pub const POLICY: u16 = dns_aid::POLICY;
    /// DNS-AID's key for the realm.
    pub const REALM: u16 = dns_aid::REALM;
    /// DNS-AID's key for the record's signature.
    pub const SIG: u16 = dns_aid::SIG;

    /// A binding without parameters. Priority 0 makes it an alias; the target may be `.`.
    pub fn new(priority: u16, target: &str) -> Self {
        Self { priority, target: target.to_owned(), params: BTreeMap::new() }
    }

    /// Sets the keys that a client must understand.
    pub fn mandatory(self, keys: impl IntoIterator<Item = u16>) -> Self {
        let mut keys: Vec<_> = keys.into_iter().map(SvcParamKey::from).collect();
        keys.sort();
        self.with(SvcParamKey::Mandatory, SvcParamValue::Mandatory(Mandatory(keys)))
    }

    /// Sets the protocol ids.
    pub fn alpn(self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let ids = ids.into_iter().map(Into::into).collect();
        self.with(SvcParamKey::Alpn, SvcParamValue::Alpn(Alpn(ids)))
    }

    /// Sets the port.
    pub fn port(self, port: u16) -> Self {
        self.with(SvcParamKey::Port, SvcParamValue::Port(port))
    }

    /// Sets the IPv4 address hints.
    pub fn ipv4hint(self, addresses: impl IntoIterator<Item = Ipv4Addr>) -> Self {
        let addresses = addresses.into_iter().map(Into::into).collect();
        self.with(SvcParamKey::Ipv4Hint, SvcParamValue::Ipv4Hint(IpHint(addresses)))
    }

    /// Sets any key to exactly these bytes.
    pub fn key(self, key: u16, value: impl AsRef<[u8]>) -> Self {
        self.with(key.into(), SvcParamValue::Unknown(Unknown(value.as_ref().to_vec())))
    }

    pub(crate) fn of(record: &ServiceRecord) -> Self {
        let binding =
            Self::new(record.priority, &record.host).alpn([&record.protocol]).port(record.port);
        record.params.iter().fold(binding, |binding, (key, value)| binding.key(*key, value))
    }

    fn with(mut self, key: SvcParamKey, value: SvcParamValue) -> Self {
        self.params.insert(key.into(), value);
        self
    }

    pub(super) fn into_rdata(self) -> Result<SVCB, Error> {
        let params = self.params.into_iter().map(|(key, value)| (key.into(), value)).collect();
        Ok(SVCB::new(self.priority, name::parse(&self.target)?, params))
    }
}
