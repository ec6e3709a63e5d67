//! Publishing keys, and cards that are signed with them.

use super::SigningKey;
use super::conventions::a2a_card;
use crate::{Error, Lab, Response, dns::normalise};

/// Keys and signed cards. To rotate a key, publish again with another.
impl Lab {
    /// Serves `keys`, and no others, where DNS-AID looks for those of `domain`. Returns that URL.
    ///
    /// [`DnsAidAgent::signed_by`](crate::DnsAidAgent::signed_by) signs a record.
    pub fn publish_record_keys(&self, domain: &str, keys: &[&SigningKey]) -> Result<String, Error> {
        let url = format!("https://dns-aid.{}/.well-known/dns-aid-jwks.json", normalise(domain)?);
        self.publish_document(&url, Response::json(SigningKey::jwks(keys)))?;
        Ok(url)
    }

    /// As [`publish_a2a_card`](Self::publish_a2a_card), with a signature by `key`, which becomes the
    /// only key at `https://{host}/.well-known/jwks.json`.
    pub fn publish_signed_a2a_card(
        &self,
        host: &str,
        name: &str,
        skills: &[&str],
        key: &SigningKey,
    ) -> Result<String, Error> {
        let host = normalise(host)?;
        let jku = format!("https://{host}/.well-known/jwks.json");
        self.publish_document(&jku, Response::json(SigningKey::jwks(&[key])))?;
        self.serve_a2a_card(&host, name, key.sign_card(a2a_card(&host, name, skills), &jku)?)
    }
}
