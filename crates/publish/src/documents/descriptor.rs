//! DNS-AID's capability descriptor, which a record pins by its digest.

use agent_locus_core::{Agent, Domain, Protocol};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};
use url::Url;

use super::{Document, Place, written};
use crate::records::dns_aid_protocol;

const DIGEST_BYTES_IN_NAME: usize = 8;

/// The descriptor for one endpoint of `agent`. Its URL changes whenever its content does, so a record
/// that is still cached somewhere always finds the file that it pins.
pub(crate) fn descriptor(domain: &Domain, agent: &Agent, card: &Value, endpoint: &Url) -> Document {
    let auth = agent.auth.first().map(|kind| {
        // The dns-aid SDK knows only its own spelling.
        json!({"type": if kind == "apikey" { "api_key" } else { kind }})
    });
    let mut json = json!({
        "name": agent.name,
        "description": agent.description,
        "version": agent.version,
        "jurisdiction": agent.jurisdiction,
        "capabilities": agent.capabilities,
        "auth": auth,
        "endpoints": {dns_aid_protocol(&agent.protocol): endpoint.path()},
    });
    if agent.protocol == Protocol::A2a {
        // A path alone does not tell the binding and version to call with.
        for field in
            ["supportedInterfaces", "url", "preferredTransport", "protocolVersion", "skills"]
        {
            json[field] = card[field].clone();
        }
    }
    if let Some(fields) = json.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    let bytes = written(&json);
    let digest = hex::encode(&Sha256::digest(&bytes)[..DIGEST_BYTES_IN_NAME]);
    let place = Place::in_folder_of(domain, &agent.name, &format!("descriptor-{digest}.json"));
    Document { place, bytes }
}
