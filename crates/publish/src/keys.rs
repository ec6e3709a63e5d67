//! The publisher's keys: making one, and the key set that clients fetch.

use std::fs::File;
use std::io::Write as _;
use std::path::Path;

use agent_locus_core::Timestamp;
use agent_locus_net::jose::{self, Algorithm, PrivateKey};
use serde_json::{Value, json};

use crate::Error;
use crate::signer::SIGNATURE_LIFETIME;

/// Writes a new P-256 private key to `path`, for its owner alone, and returns the key's id.
///
/// It never overwrites a file.
pub fn generate_key(path: impl AsRef<Path>) -> Result<String, Error> {
    let path = path.as_ref();
    let key = PrivateKey::generate(Algorithm::Es256)?;
    let pem = key.to_pem()?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(path).map_err(Error::file(path))?;
    file.write_all(pem.as_bytes()).and_then(|()| file.sync_all()).map_err(Error::file(path))?;
    Ok(key.thumbprint())
}

/// The JWKS with `current` keys, and with each key of the `previous` one for as long as something
/// that it has signed may be valid.
pub(crate) fn key_set(current: &[&PrivateKey], previous: &Value, now: Timestamp) -> Value {
    let mut keys: Vec<Value> = Vec::new();
    let is_new = |keys: &[Value], jwk: &Value| keys.iter().all(|it| it["kid"] != jwk["kid"]);
    for jwk in current.iter().map(|key| published(key)) {
        if is_new(&keys, &jwk) {
            keys.push(jwk);
        }
    }
    for jwk in previous["keys"].as_array().into_iter().flatten() {
        let ends = jose::date(&jwk["exp"]).unwrap_or(now + SIGNATURE_LIFETIME);
        // `d` is a private key's.
        if jwk.is_object() && jwk["d"].is_null() && ends > now && is_new(&keys, jwk) {
            let mut retired = jwk.clone();
            retired["exp"] = (ends.as_millis() / 1000).into();
            keys.push(retired);
        }
    }
    json!({ "keys": keys })
}

/// Whether clients may hold a `previous` JWKS that lacks `key`.
pub(crate) fn is_unannounced(key: &PrivateKey, previous: &Value) -> bool {
    !previous.is_null() && !ids_in(previous).contains(&key.thumbprint())
}

pub(crate) fn ids_in(key_set: &Value) -> Vec<String> {
    let keys = key_set["keys"].as_array().into_iter().flatten();
    keys.filter_map(|jwk| jwk["kid"].as_str()).map(Into::into).collect()
}

fn published(key: &PrivateKey) -> Value {
    let mut jwk = key.public_jwk();
    jwk["kid"] = key.thumbprint().into();
    jwk["alg"] = "ES256".into();
    jwk["use"] = "sig".into();
    jwk
}
