//! A DNS-AID agent, and the record and descriptor that describe it.

use std::collections::BTreeMap;

use agent_locus_core::Timestamp;
use agent_locus_publish::support::{ServiceRecord, pin_of};
use serde_json::{Map, Value, json};

use super::SigningKey;
use crate::{Error, Record, Response, Svcb, dns::DEFAULT_TTL};

const HTTPS_PORT: u16 = 443;
const YEAR_2100: Timestamp = Timestamp::from_millis(4_102_444_800_000);

/// An agent for [`Lab::publish`](crate::Lab::publish).
#[derive(Clone, Debug)]
#[must_use]
pub struct DnsAidAgent {
    pub(super) name: String,
    pub(super) protocol: String,
    pub(super) ttl: u32,
    host: Option<String>,
    port: u16,
    priority: u16,
    realm: Option<String>,
    policy: Option<String>,
    capabilities: Vec<String>,
    fields: Map<String, Value>,
    key: Option<SigningKey>,
    signed_until: Timestamp,
}

impl DnsAidAgent {
    /// An agent that speaks `protocol`: `mcp`, `a2a` or `https`.
    pub fn new(name: &str, protocol: impl ToString) -> Self {
        Self {
            name: name.to_ascii_lowercase(),
            protocol: protocol.to_string(),
            ttl: DEFAULT_TTL,
            host: None,
            port: HTTPS_PORT,
            priority: 1,
            realm: None,
            policy: None,
            capabilities: Vec::new(),
            fields: Map::new(),
            key: None,
            signed_until: YEAR_2100,
        }
    }

    /// Sets the realm.
    pub fn realm(mut self, realm: &str) -> Self {
        self.realm = Some(realm.to_owned());
        self
    }

    /// Adds capabilities.
    pub fn capabilities(mut self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.capabilities.extend(ids.into_iter().map(Into::into));
        self
    }

    /// Sets the URI of a policy.
    pub fn policy(mut self, uri: &str) -> Self {
        self.policy = Some(uri.to_owned());
        self
    }

    /// Sets the TTL of the SVCB record and the `max-age` of the descriptor, which are otherwise 300
    /// seconds. The domain's index takes the shortest TTL of its agents.
    pub fn ttl(mut self, seconds: u32) -> Self {
        self.ttl = seconds;
        self
    }

    /// Sets the host, which is otherwise `agents.{domain}`.
    pub fn host(mut self, host: &str) -> Self {
        self.host = Some(host.trim_end_matches('.').to_ascii_lowercase());
        self
    }

    /// Sets the port that the record names, which is otherwise 443. The lab opens no new port.
    pub fn port(mut self, port: u16) -> Self {
        self.port = port;
        self
    }

    /// Sets the SVCB priority, which is otherwise 1.
    pub fn priority(mut self, priority: u16) -> Self {
        self.priority = priority;
        self
    }

    /// Sets any other field of the descriptor, such as `description`.
    pub fn descriptor_field(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(key.to_owned(), value.into());
        self
    }

    /// Signs the record. [`Lab::publish_record_keys`](crate::Lab::publish_record_keys) serves the key.
    pub fn signed_by(mut self, key: &SigningKey) -> Self {
        self.key = Some(key.clone());
        self
    }

    /// Sets when the signature expires, which is otherwise in 2100.
    pub fn signed_until(mut self, end: Timestamp) -> Self {
        self.signed_until = end;
        self
    }

    pub(super) fn owner_name(&self, domain: &str) -> String {
        format!("{}.{domain}", self.name)
    }

    pub(super) fn host_under(&self, domain: &str) -> String {
        self.host.clone().unwrap_or_else(|| format!("agents.{domain}"))
    }

    pub(super) fn endpoint(&self, domain: &str) -> String {
        let port = if self.port == HTTPS_PORT { String::new() } else { format!(":{}", self.port) };
        format!("https://{}{port}/{}", self.host_under(domain), self.name)
    }

    pub(super) fn descriptor_url(&self, domain: &str) -> String {
        format!("https://{}/cap/{}.json", self.host_under(domain), self.name)
    }

    /// The descriptor, and the record that pins it.
    pub(super) fn describe(&self, domain: &str) -> Result<(Response, Record), Error> {
        let mut descriptor = json!({
            "capabilities": self.capabilities,
            "version": "1.0.0",
            "endpoints": { &self.protocol: format!("/{}", self.name) },
        });
        for (key, value) in &self.fields {
            descriptor[key] = value.clone();
        }
        let body = descriptor.to_string();
        let pin = pin_of(body.as_bytes());

        let mut params = BTreeMap::from([
            (Svcb::CAP, self.descriptor_url(domain)),
            (Svcb::CAP_SHA256, pin.clone()),
        ]);
        params.extend(self.policy.clone().map(|policy| (Svcb::POLICY, policy)));
        params.extend(self.realm.clone().map(|realm| (Svcb::REALM, realm)));
        let mut record = ServiceRecord {
            owner: self.owner_name(domain),
            priority: self.priority,
            host: self.host_under(domain),
            port: self.port,
            protocol: self.protocol.clone(),
            params,
        };
        if let Some(key) = &self.key {
            let claims = record.claims(Timestamp::default(), self.signed_until);
            let claims = claims.map_err(|problem| Error::InvalidRecord(problem.message))?;
            let signature = key.sign(&json!({"typ": "JWT"}), claims.to_string().as_bytes())?;
            record.params.insert(Svcb::SIG, signature);
        }
        Ok((
            Response::json(body).cache_control(&format!("max-age={}", self.ttl)).etag(&pin),
            Record::svcb(Svcb::of(&record)).ttl(self.ttl),
        ))
    }
}
