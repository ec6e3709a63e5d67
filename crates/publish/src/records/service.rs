//! An agent's SVCB record, and what its signature says.

use std::collections::BTreeMap;
use std::fmt;

use agent_locus_core::{Problem, Timestamp};
use agent_locus_net::internal;
use agent_locus_net::jose;
use agent_locus_search::support::dns_aid::{SIG, signed_digest};
use hickory_resolver::proto::rr::Name;
use hickory_resolver::proto::rr::rdata::svcb::{Alpn, SVCB, SvcParamKey, SvcParamValue, Unknown};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

/// One way to reach an agent. Names are without their final dot.
#[derive(Clone, Debug)]
pub struct ServiceRecord {
    /// The agent's name, under its domain.
    pub owner: String,
    /// Lowest first.
    pub priority: u16,
    /// The endpoint's host.
    pub host: String,
    /// The endpoint's port.
    pub port: u16,
    /// The ALPN id.
    pub protocol: String,
    /// DNS-AID's private keys.
    pub params: BTreeMap<u16, String>,
}

impl ServiceRecord {
    /// The payload of its signature.
    pub fn claims(&self, made_at: Timestamp, ends: Timestamp) -> Result<Value, Problem> {
        let covered = self.params.iter().filter(|(key, _)| **key != SIG);
        let covered: Vec<_> =
            covered.map(|(key, value)| (*key, value.clone().into_bytes())).collect();
        Ok(json!({
            "alpn": self.protocol,
            "exp": ends.as_millis() / 1000,
            "fqdn": self.owner,
            "iat": made_at.as_millis() / 1000,
            "port": self.port,
            "svcb": signed_digest(&covered)?,
            "target": self.host,
        }))
    }

    /// Its data, as it is sent.
    pub fn to_svcb(&self) -> Result<SVCB, Problem> {
        let mut params = vec![
            (SvcParamKey::Alpn, SvcParamValue::Alpn(Alpn(vec![self.protocol.clone()]))),
            (SvcParamKey::Port, SvcParamValue::Port(self.port)),
        ];
        for (key, value) in &self.params {
            params
                .push(((*key).into(), SvcParamValue::Unknown(Unknown(value.clone().into_bytes()))));
        }
        let host = Name::from_ascii(format!("{}.", self.host)).map_err(internal)?;
        Ok(SVCB::new(self.priority, host, params))
    }
}

/// Its data, as a zone file has it. DNS-AID allows no value that would need an escape.
impl fmt::Display for ServiceRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { priority, host, protocol, port, .. } = self;
        write!(f, "{priority} {host}. alpn=\"{protocol}\" port={port}")?;
        for (key, value) in &self.params {
            write!(f, " key{key}=\"{value}\"")?;
        }
        Ok(())
    }
}

/// The `cap-sha256` of a descriptor.
pub fn pin_of(descriptor: &[u8]) -> String {
    jose::encode(Sha256::digest(descriptor))
}
