//! One ServiceMode SVCB record.

use agent_locus_core::{Problem, Protocol};
use hickory_resolver::proto::rr::rdata::svcb::{SVCB, SvcParamKey, SvcParamValue};

use super::names::protocol;
use super::params::{PRIVATE_KEYS, Params, is_made_of};
use crate::sources::malformed;

pub(super) const HTTPS_PORT: u16 = 443;

#[derive(Clone, Debug)]
pub(super) struct Service {
    pub(super) priority: u16,
    pub(super) host: String,
    pub(super) port: u16,
    /// The first ALPN id that is an agent protocol.
    pub(super) alpn: Option<Protocol>,
    /// `None` if the record has no private key, in which case they may be in TXT.
    pub(super) params: Option<Params>,
}

impl Service {
    /// The service that `record` places on `host`, or why it must be skipped.
    pub(super) fn read(record: &SVCB, host: String) -> Result<Self, Problem> {
        // No public certificate can name a host with an underscore.
        if !is_made_of(&host, ".-") {
            return Err(malformed(format!("its target {host} is not a host name")));
        }
        let (mut port, mut alpn, mut private) = (HTTPS_PORT, None, Vec::new());
        for (key, value) in &record.svc_params {
            let key = u16::from(*key);
            match value {
                SvcParamValue::Mandatory(keys) => check_mandatory(&keys.0, record)?,
                SvcParamValue::Alpn(ids) => alpn = ids.0.iter().find_map(|id| protocol(id)),
                SvcParamValue::Port(given) => port = *given,
                SvcParamValue::Unknown(value) if PRIVATE_KEYS.contains(&key) => {
                    private.push((key, value.0.clone()));
                }
                _ => {}
            }
        }
        let params = (!private.is_empty()).then(|| Params::read(&private)).transpose()?;
        Ok(Self { priority: record.svc_priority, host, port, alpn, params })
    }

    /// The endpoint, before a descriptor adds a path.
    pub(super) fn origin(&self) -> String {
        match self.port {
            HTTPS_PORT => format!("https://{}", self.host),
            port => format!("https://{}:{port}", self.host),
        }
    }
}

fn check_mandatory(keys: &[SvcParamKey], record: &SVCB) -> Result<(), Problem> {
    use SvcParamKey::{Alpn, Ipv4Hint, Ipv6Hint, NoDefaultAlpn, Port};
    for &key in keys {
        let number = u16::from(key);
        let is_known = matches!(key, Alpn | NoDefaultAlpn | Port | Ipv4Hint | Ipv6Hint)
            || PRIVATE_KEYS.contains(&number);
        let is_present = || record.svc_params.iter().any(|(present, _)| *present == key);
        if !is_known || !is_present() {
            return Err(malformed(format!("its mandatory key{number} is unknown or absent")));
        }
    }
    Ok(())
}
