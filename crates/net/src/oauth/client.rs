//! A client that is registered with an authorisation server.

use std::fmt;
use std::sync::Arc;

use agent_locus_core::{Digest, without_secrets};
use url::Url;

use super::assertion::ClientKey;
use crate::credentials::invalid;
use crate::{Secret, SetupError};

/// A client of an OAuth authorisation server, for [`Credential::oauth`](crate::Credential::oauth).
///
/// It proves who it is to the issuer that is named here, and to no other.
///
/// ```
/// use agent_locus_net::{Credential, OAuthClient, Secret};
///
/// let secret = Secret::file("/run/secrets/reporter");
/// let client = OAuthClient::with_secret("https://login.example.com", "reporter", secret)?;
/// let credential = Credential::oauth(client.scopes(["ledger.read"])?);
/// # Ok::<_, agent_locus_net::SetupError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct OAuthClient {
    pub(super) issuer: Url,
    pub(super) id: String,
    pub(super) proof: Proof,
    pub(super) key_id: Option<String>,
    /// Separated by spaces.
    pub(super) scope: String,
    pub(super) resource: Option<String>,
    pub(super) token_endpoint: Option<Url>,
}

#[derive(Clone)]
pub(super) enum Proof {
    Secret(Secret),
    PrivateKey(Arc<ClientKey>),
}

impl OAuthClient {
    /// A client that presents `secret`, by `client_secret_basic` or `client_secret_post`.
    pub fn with_secret(
        issuer: &str,
        client_id: &str,
        secret: impl Into<Secret>,
    ) -> Result<Self, SetupError> {
        Self::new(issuer, client_id, Proof::Secret(secret.into()))
    }

    /// A client that signs an assertion (`private_key_jwt`) with a key in PEM. A P-256 key signs
    /// with ES256, an RSA key with RS256, and an Ed25519 key with EdDSA.
    pub fn with_private_key(
        issuer: &str,
        client_id: &str,
        pem: impl AsRef<[u8]>,
    ) -> Result<Self, SetupError> {
        Self::new(issuer, client_id, Proof::PrivateKey(ClientKey::from_pem(pem.as_ref())?.into()))
    }

    /// The `kid` under which the issuer knows the private key.
    pub fn key_id(self, key_id: &str) -> Result<Self, SetupError> {
        if matches!(self.proof, Proof::Secret(_)) {
            return Err(invalid("a key id needs a private key"));
        }
        Ok(Self { key_id: Some(key_id.into()), ..self })
    }

    /// The scopes to ask for. Without any, the issuer grants the client's default ones.
    pub fn scopes(self, scopes: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, SetupError> {
        let mut all = Vec::new();
        for scope in scopes {
            let scope = scope.as_ref();
            let is_allowed = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\\');
            if scope.is_empty() || !scope.chars().all(is_allowed) {
                return Err(invalid(format_args!("{scope:?} is not one OAuth scope")));
            }
            all.push(scope.to_owned());
        }
        Ok(Self { scope: all.join(" "), ..self })
    }

    /// The `resource` to ask for, wherever the credential is used. No server's metadata is read
    /// then, and replicas share one token.
    pub fn resource(self, uri: &str) -> Result<Self, SetupError> {
        if !Url::parse(uri).is_ok_and(|it| it.fragment().is_none()) {
            return Err(invalid("the OAuth resource must be an absolute URI without a fragment"));
        }
        Ok(Self { resource: Some(uri.into()), ..self })
    }

    /// Where to ask for tokens, for an issuer that publishes no metadata.
    pub fn token_endpoint(self, url: &str) -> Result<Self, SetupError> {
        Ok(Self { token_endpoint: Some(web_url("token endpoint", url)?), ..self })
    }

    fn new(issuer: &str, client_id: &str, proof: Proof) -> Result<Self, SetupError> {
        let issuer = web_url("issuer", issuer)?;
        if issuer.query().is_some() {
            return Err(invalid("the OAuth issuer may not have a query"));
        }
        if client_id.is_empty() {
            return Err(invalid("the OAuth client id is empty"));
        }
        Ok(Self {
            issuer,
            id: client_id.into(),
            proof,
            key_id: None,
            scope: String::new(),
            resource: None,
            token_endpoint: None,
        })
    }

    /// The places that the operator has named for it.
    pub(crate) fn urls(&self) -> impl Iterator<Item = &Url> {
        [&self.issuer].into_iter().chain(&self.token_endpoint)
    }

    /// The issuer as it is usually written: an origin has no final slash.
    pub(super) fn issuer_name(&self) -> &str {
        let name = self.issuer.as_str();
        if self.issuer.path() == "/" { name.trim_end_matches('/') } else { name }
    }

    pub(crate) fn identity(&self) -> Digest {
        let proof = match &self.proof {
            Proof::Secret(secret) => secret.identity(),
            Proof::PrivateKey(key) => key.identity,
        };
        Digest::of([
            self.issuer.as_str().as_bytes(),
            self.id.as_bytes(),
            proof.as_ref(),
            self.key_id.as_deref().unwrap_or_default().as_bytes(),
            self.scope.as_bytes(),
            self.resource.as_deref().unwrap_or_default().as_bytes(),
            self.token_endpoint.as_ref().map_or("", Url::as_str).as_bytes(),
        ])
    }
}

impl fmt::Debug for OAuthClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuthClient")
            .field("issuer", &self.issuer_name())
            .field("client_id", &self.id)
            .finish_non_exhaustive()
    }
}

fn web_url(what: &str, text: &str) -> Result<Url, SetupError> {
    let is_usable = |url: &Url| {
        matches!(url.scheme(), "https" | "http")
            && url.username().is_empty()
            && url.password().is_none()
            && url.fragment().is_none()
    };
    Url::parse(text).ok().filter(is_usable).ok_or_else(|| {
        invalid(format_args!(
            "the OAuth {what} {:?} must be an https or http URL with no user or fragment",
            without_secrets(text)
        ))
    })
}
