//! Signing records and cards.
//!
//! No two ECDSA signatures are alike. So an earlier one is kept for as long as it holds, and a run
//! that changes nothing writes nothing.

use std::collections::HashMap;
use std::time::Duration;

use agent_locus_core::{Problem, Timestamp};
use agent_locus_net::jose::{self, PrivateKey, Signature};
use agent_locus_search::support::card_payloads;
use serde_json::{Value, json};

use crate::records::service::ServiceRecord;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// As long as the dns-aid SDK's.
pub(crate) const SIGNATURE_LIFETIME: Duration = DAY.saturating_mul(90);
const RENEW_AFTER: Duration = DAY.saturating_mul(30);

pub(crate) struct Signer<'a> {
    key: &'a PrivateKey,
    key_id: String,
    key_url: String,
    now: Timestamp,
    /// The signatures of the last run's records, by their payloads without the times.
    earlier: HashMap<String, (&'a str, Timestamp)>,
}

impl<'a> Signer<'a> {
    pub(crate) fn new(
        key: &'a PrivateKey,
        key_url: String,
        earlier_zone: &'a str,
        now: Timestamp,
    ) -> Self {
        let read = |jws: &'a str| {
            let (_, payload) = Signature::compact(jws)?;
            let claims: Value = serde_json::from_slice(&jose::decode(payload)?).ok()?;
            let made_at = jose::date(&claims["iat"])?;
            Some((without_times(claims), (jws, made_at)))
        };
        let earlier = earlier_zone.split('"').filter_map(read).collect();
        Self { key, key_id: key.thumbprint(), key_url, now, earlier }
    }

    pub(crate) fn sign_record(&self, record: &ServiceRecord) -> Result<String, Problem> {
        let claims = record.claims(self.now, self.now + SIGNATURE_LIFETIME)?;
        let holds = |(jws, made_at): &&(&str, Timestamp)| {
            (*made_at..*made_at + RENEW_AFTER).contains(&self.now)
                && Signature::compact(jws)
                    .is_some_and(|(signature, payload)| self.key.has_made(&signature, payload))
        };
        if let Some((jws, _)) = self.earlier.get(&without_times(claims.clone())).filter(holds) {
            return Ok((*jws).to_owned());
        }
        self.key.sign(&json!({"kid": self.key_id, "typ": "JWT"}), claims.to_string().as_bytes())
    }

    /// Adds this key's signatures to an A2A card, after any that its owner has made elsewhere.
    pub(crate) fn sign_card(&self, card: &mut Value, earlier_card: &Value) -> Result<(), Problem> {
        let Some(fields) = card.as_object_mut() else { return Ok(()) };
        let given = fields.shift_remove("signatures").unwrap_or_default();
        let mut signatures: Vec<_> = entries(&given)
            .filter(|(_, it)| it.key_url.as_ref().is_none_or(|url| url.as_str() != self.key_url))
            .map(|(entry, _)| entry.clone())
            .collect();
        let header = json!({"jku": self.key_url, "kid": self.key_id, "typ": "JOSE"});
        for payload in card_payloads(card) {
            let encoded = jose::encode(&payload);
            let mut earlier = entries(&earlier_card["signatures"]);
            signatures.push(match earlier.find(|(_, it)| self.key.has_made(it, &encoded)) {
                Some((entry, _)) => entry.clone(),
                None => {
                    let (protected, signature) = self.key.sign_detached(&header, &payload)?;
                    json!({"protected": protected, "signature": signature})
                }
            });
        }
        card["signatures"] = signatures.into();
        Ok(())
    }
}

fn entries(signatures: &Value) -> impl Iterator<Item = (&Value, Signature)> {
    signatures.as_array().into_iter().flatten().filter_map(|entry| {
        Some((entry, Signature::read(entry["protected"].as_str()?, entry["signature"].as_str()?)?))
    })
}

fn without_times(mut claims: Value) -> String {
    if let Some(claims) = claims.as_object_mut() {
        claims.retain(|name, _| name != "iat" && name != "exp");
    }
    claims.to_string()
}
