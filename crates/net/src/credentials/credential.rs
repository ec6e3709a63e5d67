//! One way of being let in.

use std::fmt;
use std::sync::Arc;

use agent_locus_core::{Digest, Problem};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue};
use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::Secret;
use super::secret::unusable;
use crate::http::{provider, roots_in};
use crate::{OAuthClient, SetupError};

/// Something to present to a server, or to recognise it by.
///
/// Whatever is fetched with one stays out of the store, unless it is [`storable`](Self::storable).
#[derive(Clone)]
#[must_use]
pub struct Credential {
    pub(super) kind: Kind,
    pub(super) is_storable: bool,
    identity: Digest,
}

#[derive(Clone)]
pub(super) enum Kind {
    Header(Header),
    OAuth(Arc<OAuthClient>),
    Certificate(Arc<CertifiedKey>),
    Authority(Arc<RootCertStore>),
}

#[derive(Clone)]
pub(super) struct Header {
    pub(super) name: HeaderName,
    form: Form,
    pub(super) secret: Secret,
}

#[derive(Clone, Debug)]
enum Form {
    Bare,
    Bearer,
    Basic { user: String },
}

impl Credential {
    /// `Authorization: Bearer`, with `token`.
    pub fn bearer(token: impl Into<Secret>) -> Self {
        Self::header(AUTHORIZATION, Form::Bearer, token.into())
    }

    /// `Authorization: Basic`, with `user` and `password`.
    pub fn basic(user: impl Into<String>, password: impl Into<Secret>) -> Self {
        Self::header(AUTHORIZATION, Form::Basic { user: user.into() }, password.into())
    }

    /// `key` as the whole value of `header`, such as `X-API-Key`.
    pub fn api_key(header: &str, key: impl Into<Secret>) -> Result<Self, SetupError> {
        let name = header.parse().map_err(|_| invalid("an API key needs the name of a header"))?;
        Ok(Self::header(name, Form::Bare, key.into()))
    }

    /// `Authorization: Bearer`, with tokens that `client` gets by the client credentials grant.
    pub fn oauth(client: OAuthClient) -> Self {
        let identity = client.identity();
        Self::new(Kind::OAuth(client.into()), "oauth", identity)
    }

    /// An identity for mutual TLS: a certificate chain and its key, in PEM. They may be one file.
    pub fn client_certificate(
        chain: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
    ) -> Result<Self, SetupError> {
        // The PEM reader's errors quote their input.
        let chain: Vec<_> = CertificateDer::pem_slice_iter(chain.as_ref())
            .collect::<Result<_, _>>()
            .map_err(|_| invalid("the client certificate is not in PEM"))?;
        let key = PrivateKeyDer::from_pem_slice(key.as_ref())
            .map_err(|_| invalid("the client key is not an unencrypted private key in PEM"))?;
        let identity = Digest::of(&chain);
        let certified = CertifiedKey::from_der(chain, key, &provider())
            .map_err(|error| invalid(format_args!("the client certificate and key: {error}")))?;
        // Signing needs aws-lc's generator, whose first use takes 40 ms. Better now than in a handshake.
        _ = aws_lc_rs::rand::fill(&mut [0]);
        Ok(Self::new(Kind::Certificate(certified.into()), "certificate", identity))
    }

    /// The only roots to trust for the prefix, in PEM. They vouch for nothing outside it.
    pub fn private_ca(pem: impl AsRef<[u8]>) -> Result<Self, SetupError> {
        let roots = roots_in(pem.as_ref())?;
        Ok(Self::new(Kind::Authority(roots.into()), "authority", Digest::of([pem])))
    }

    /// Lets what is discovered with it be stored, where the same identity alone will be given it.
    pub fn storable(self) -> Self {
        Self { is_storable: true, ..self }
    }

    fn header(name: HeaderName, form: Form, secret: Secret) -> Self {
        let (scheme, user) = match &form {
            Form::Bare => (name.as_str(), ""),
            Form::Bearer => ("Bearer", ""),
            Form::Basic { user } => ("Basic", user.as_str()),
        };
        let identity = Digest::of([scheme.as_bytes(), user.as_bytes(), secret.identity().as_ref()]);
        Self::new(Kind::Header(Header { name, form, secret }), "header", identity)
    }

    fn new(kind: Kind, label: &str, identity: Digest) -> Self {
        let identity = Digest::of([label.as_bytes(), identity.as_ref()]);
        Self { kind, is_storable: false, identity }
    }

    pub(super) fn identity(&self) -> Digest {
        Digest::of([self.identity.as_ref(), &[self.is_storable.into()]])
    }

    /// Whether a request has room for only one of the two.
    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (Kind::Header(own), Kind::Header(other)) => own.name == other.name,
            (Kind::Header(header), Kind::OAuth(_)) | (Kind::OAuth(_), Kind::Header(header)) => {
                header.name == AUTHORIZATION
            }
            (own, other) => std::mem::discriminant(own) == std::mem::discriminant(other),
        }
    }
}

impl Header {
    pub(super) fn with_value(&self, secret: String) -> Result<(HeaderName, HeaderValue), Problem> {
        let text = match &self.form {
            Form::Bare => secret,
            Form::Bearer => format!("Bearer {secret}"),
            Form::Basic { user } => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{secret}")))
            }
        };
        let mut value = HeaderValue::try_from(text)
            .map_err(|_| unusable("it holds a character that a header cannot"))?;
        value.set_sensitive(true);
        Ok((self.name.clone(), value))
    }
}

pub(crate) fn invalid(cause: impl fmt::Display) -> SetupError {
    SetupError::Credential(cause.to_string())
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match &self.kind {
            Kind::Header(header) => header.name.as_str(),
            Kind::OAuth(_) => "OAuth",
            Kind::Certificate(_) => "client certificate",
            Kind::Authority(_) => "private CA",
        };
        f.debug_tuple("Credential").field(&kind).finish()
    }
}
