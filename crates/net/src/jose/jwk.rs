//! Public keys as RFC 7517 writes them.

use agent_locus_core::{Problem, ProblemKind, Timestamp};
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED, ED25519, ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256,
    RsaPublicKeyComponents,
};
use serde_json::Value;
use smol_str::SmolStr;

use super::{date, decode};
use crate::SetupError;
use crate::parse;

const MAX_PUBLISHED_KEYS: usize = 64;
pub(super) const COORDINATE_BYTES: usize = 32;
const UNCOMPRESSED_POINT: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Es256,
    EdDsa,
    Rs256,
}

impl Algorithm {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Es256 => "ES256",
            Self::EdDsa => "EdDSA",
            Self::Rs256 => "RS256",
        }
    }

    pub(super) fn named(name: &Value) -> Option<Self> {
        match name.as_str()? {
            "ES256" => Some(Self::Es256),
            "EdDSA" | "Ed25519" => Some(Self::EdDsa),
            "RS256" => Some(Self::Rs256),
            _ => None,
        }
    }
}

pub struct Key {
    pub id: Option<SmolStr>,
    /// The only one that it is used with. Its type decides that, and no signature has a say.
    pub(super) algorithm: Algorithm,
    pub(super) public: ParsedPublicKey,
    begins: Timestamp,
    pub ends: Timestamp,
}

/// The keys of a JWKS that may check signatures.
#[derive(Default)]
pub struct KeySet(Vec<Key>);

impl KeySet {
    /// A publisher's JWKS.
    pub fn read(bytes: &[u8]) -> Result<Self, Problem> {
        Self::read_up_to(MAX_PUBLISHED_KEYS, bytes)
    }

    /// The operator's own files, each of which must have a key.
    pub fn configured(files: &[impl AsRef<[u8]>]) -> Result<Self, SetupError> {
        let mut all = Vec::new();
        for file in files {
            let keys = Self::read_up_to(usize::MAX, file.as_ref());
            let keys = keys.map_err(|problem| SetupError::CardKeys(problem.message))?;
            if keys.is_empty() {
                let why = "it has no unrevoked P-256, Ed25519 or RSA (2,048 to 8,192 bits) key for signatures";
                return Err(SetupError::CardKeys(why.into()));
            }
            all.extend(keys.0);
        }
        Ok(Self(all))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those for `algorithm` whose time has begun. It may also have ended.
    pub fn of(&self, algorithm: Algorithm, now: Timestamp) -> impl Iterator<Item = &Key> {
        self.0.iter().filter(move |key| key.algorithm == algorithm && key.begins <= now)
    }

    fn read_up_to(most: usize, bytes: &[u8]) -> Result<Self, Problem> {
        let document = parse_json(bytes)?;
        let no_set = || Problem::new(ProblemKind::NotAnAgent, "it has no list of \"keys\"");
        let keys = document["keys"].as_array().ok_or_else(no_set)?;
        Ok(Self(keys.iter().take(most).filter_map(Key::read).collect()))
    }
}

impl Key {
    pub(super) fn read(jwk: &Value) -> Option<Self> {
        let bytes = |name: &str| decode(jwk[name].as_str()?);
        let coordinate = |name| bytes(name).filter(|it| it.len() == COORDINATE_BYTES);
        let (algorithm, public) = match (jwk["kty"].as_str()?, jwk["crv"].as_str()) {
            ("EC", Some("P-256")) => {
                let point = [vec![UNCOMPRESSED_POINT], coordinate("x")?, coordinate("y")?].concat();
                (Algorithm::Es256, ParsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, point).ok()?)
            }
            ("OKP", Some("Ed25519")) => {
                (Algorithm::EdDsa, ParsedPublicKey::new(&ED25519, coordinate("x")?).ok()?)
            }
            ("RSA", _) => (Algorithm::Rs256, rsa(&bytes("n")?, &bytes("e")?)?),
            _ => return None,
        };
        let limit = |name, unlimited| jwk.get(name).map_or(Some(unlimited), date);
        let begins = limit("nbf", Timestamp::default())?;
        let ends = limit("exp", Timestamp::MAX)?;
        let id = jwk["kid"].as_str().map(Into::into);
        may_verify(jwk, algorithm).then_some(Self { id, algorithm, public, begins, ends })
    }
}

fn rsa(modulus: &[u8], exponent: &[u8]) -> Option<ParsedPublicKey> {
    // Some libraries write the sign byte of a big integer.
    let n = modulus.strip_prefix(&[0]).unwrap_or(modulus);
    let key =
        (256..=1024).contains(&n.len()).then_some(RsaPublicKeyComponents { n, e: exponent })?;
    key.to_parsed_public_key(&RSA_PKCS1_2048_8192_SHA256).ok()
}

fn may_verify(jwk: &Value, algorithm: Algorithm) -> bool {
    let verifies = |uses: &Value| uses.as_array().is_some_and(|it| it.contains(&"verify".into()));
    jwk.get("use").is_none_or(|it| it == "sig")
        && jwk.get("key_ops").is_none_or(verifies)
        && jwk.get("alg").is_none_or(|it| Algorithm::named(it) == Some(algorithm))
        && matches!(jwk["revoked"], Value::Null | Value::Bool(false))
        && jwk["status"] != "revoked"
}

/// A reply that does not even begin like JSON was never meant to be a key set.
fn parse_json(bytes: &[u8]) -> Result<Value, Problem> {
    let text = parse::decode(bytes);
    if !parse::looks_like_json(&text) {
        return Err(Problem::new(ProblemKind::NotAnAgent, "it is not a JSON object"));
    }
    serde_json::from_str(&text)
        .map_err(|error| Problem::new(ProblemKind::Malformed, format!("bad JSON: {error}")))
}
