//! One tenant's credentials.

use std::sync::Arc;

use agent_locus_core::{Digest, Problem};
use futures_util::future::join_all;
use http::HeaderMap;
use rustls::ClientConfig;
use rustls::client::{Resumption, WebPkiServerVerifier};
use rustls::sign::SingleCertAndKey;
use url::Url;

use super::credential::{Header, Kind};
use super::{Credential, Prefix};
use crate::http::provider;
use crate::{OAuthClient, internal};

/// Credentials, each for the URLs under its prefix.
///
/// A request gets all that cover it. Where two would fill the same place, as two tokens would, the
/// narrower prefix wins, and then the later one.
#[derive(Clone, Debug, Default)]
pub struct Keyring {
    entries: Vec<Entry>,
    /// Where the configured agents are.
    agents: Vec<Prefix>,
}

#[derive(Clone, Debug)]
struct Entry {
    prefix: Prefix,
    credential: Credential,
    /// Whether it is withheld from another agent beneath its prefix.
    is_for_one_agent: bool,
}

/// The credentials for one URL, by their places in a keyring. Requests under different sets
/// never share a connection.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct CredentialSet(Vec<usize>);

impl CredentialSet {
    pub(crate) fn places(&self) -> impl Iterator<Item = usize> {
        self.0.iter().copied()
    }
}

impl Keyring {
    /// Uses `credential` for the URLs under `prefix`.
    pub fn add(&mut self, prefix: Prefix, credential: Credential) {
        self.entries.push(Entry { prefix, credential, is_for_one_agent: false });
    }

    /// The same, but for the URLs of any [agent](Self::add_agent) beneath `prefix`.
    pub fn add_for_one_agent(&mut self, prefix: Prefix, credential: Credential) {
        self.entries.push(Entry { prefix, credential, is_for_one_agent: true });
    }

    /// Notes that the URLs under `prefix` are those of a configured agent.
    pub fn add_agent(&mut self, prefix: Prefix) {
        self.agents.push(prefix);
    }

    /// A digest of who is presented where, or `None` if there are no credentials.
    pub fn identity(&self) -> Option<Digest> {
        let each = self.entries.iter().map(|Entry { prefix, credential, .. }| {
            Digest::of([prefix.to_string().as_bytes(), credential.identity().as_ref()])
        });
        (!self.entries.is_empty()).then(|| Digest::of(each))
    }

    /// The issuers and token endpoints that its OAuth credentials name.
    pub fn issuer_urls(&self) -> impl Iterator<Item = &Url> {
        self.oauth_clients().flat_map(|(_, _, client)| client.urls())
    }

    /// Each OAuth credential, with its place and its prefix.
    pub(crate) fn oauth_clients(
        &self,
    ) -> impl Iterator<Item = (usize, &Prefix, &Arc<OAuthClient>)> {
        self.entries.iter().enumerate().filter_map(|(place, entry)| match &entry.credential.kind {
            Kind::OAuth(client) => Some((place, &entry.prefix, client)),
            _ => None,
        })
    }

    pub(crate) fn select(&self, url: &Url) -> CredentialSet {
        let mut covering: Vec<_> =
            self.entries.iter().enumerate().filter(|(_, entry)| self.covers(entry, url)).collect();
        covering.sort_by_key(|(place, entry)| (entry.prefix.length(), *place));
        let mut credentials = CredentialSet::default();
        for (place, Entry { credential, .. }) in covering.into_iter().rev() {
            if !self.within(&credentials).any(|chosen| chosen.conflicts_with(credential)) {
                credentials.0.push(place);
            }
        }
        credentials
    }

    /// Whether a server learns who is asking.
    pub(crate) fn authenticates(&self, credentials: &CredentialSet) -> bool {
        self.presented(credentials).next().is_some()
    }

    /// Whether a server's reply has to stay out of the store.
    pub(crate) fn is_private(&self, credentials: &CredentialSet) -> bool {
        self.presented(credentials).any(|credential| !credential.is_storable)
    }

    /// Whether anything that is fetched with it may have to stay out of the store.
    pub fn has_private(&self) -> bool {
        self.is_private(&self.whole())
    }

    /// Whether it has anything to present. A private CA is only for recognising a server.
    pub fn has_secrets(&self) -> bool {
        self.authenticates(&self.whole())
    }

    /// Whether a stored answer may have been fetched with one of its secrets.
    pub fn has_storable(&self) -> bool {
        self.presented(&self.whole()).any(|credential| credential.is_storable)
    }

    /// Whether one of its secrets is sent in the header `name`.
    pub(crate) fn sets_header(&self, credentials: &CredentialSet, name: &str) -> bool {
        self.headers_within(credentials).iter().any(|header| header.name == name)
    }

    /// The headers of its secrets. OAuth tokens come from the tenant's authorizers.
    pub(crate) async fn headers(&self, credentials: &CredentialSet) -> Result<HeaderMap, Problem> {
        let mut headers = HeaderMap::new();
        for header in self.headers_within(credentials) {
            headers.extend([header.with_value(header.secret.value().await?)?]);
        }
        Ok(headers)
    }

    pub(crate) fn headers_now(&self, credentials: &CredentialSet) -> Result<HeaderMap, Problem> {
        let headers = self.headers_within(credentials).into_iter();
        headers.map(|header| header.with_value(header.secret.value_now()?)).collect()
    }

    /// Readies every secret for [`headers_now`](Self::headers_now).
    pub(crate) async fn prepare(&self) {
        let headers = self.headers_within(&self.whole()).into_iter();
        join_all(headers.map(|header| header.secret.prepare()).collect::<Vec<_>>()).await;
    }

    /// `common`, with the set's client certificate and roots.
    pub(crate) fn tls(
        &self,
        credentials: &CredentialSet,
        common: &ClientConfig,
    ) -> Result<ClientConfig, Problem> {
        let mut config = common.clone();
        for credential in self.within(credentials) {
            match &credential.kind {
                Kind::Header(_) | Kind::OAuth(_) => continue,
                Kind::Certificate(certified) => {
                    config.client_auth_cert_resolver =
                        Arc::new(SingleCertAndKey::from(certified.clone()));
                }
                Kind::Authority(roots) => {
                    let verifier =
                        WebPkiServerVerifier::builder_with_provider(roots.clone(), provider());
                    config
                        .dangerous()
                        .set_certificate_verifier(verifier.build().map_err(internal)?);
                }
            }
            // A resumed session would carry on under the identity and trust that began it.
            config.resumption = Resumption::disabled();
        }
        Ok(config)
    }

    fn covers(&self, entry: &Entry, url: &Url) -> bool {
        let is_nearer =
            |agent: &Prefix| agent.length() > entry.prefix.length() && agent.covers(url);
        entry.prefix.covers(url) && !(entry.is_for_one_agent && self.agents.iter().any(is_nearer))
    }

    fn whole(&self) -> CredentialSet {
        CredentialSet((0..self.entries.len()).collect())
    }

    fn headers_within(&self, credentials: &CredentialSet) -> Vec<&Header> {
        let headers = self.within(credentials).filter_map(|credential| match &credential.kind {
            Kind::Header(header) => Some(header),
            _ => None,
        });
        headers.collect()
    }

    fn within(&self, credentials: &CredentialSet) -> impl Iterator<Item = &Credential> {
        credentials.0.iter().filter_map(|&place| Some(&self.entries.get(place)?.credential))
    }

    fn presented(&self, credentials: &CredentialSet) -> impl Iterator<Item = &Credential> {
        self.within(credentials).filter(|credential| !matches!(credential.kind, Kind::Authority(_)))
    }
}
