//! The client for calls: any method, on pooled connections, with the credentials for each URL.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Digest, Endpoint, Problem};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use parking_lot::Mutex;
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, StatusCode};
use rustls::ClientConfig;
use tokio::time::Instant;
use tower::layer::layer_fn;
use tower::{BoxError, service_fn};
use url::{Origin, Url};

use super::authorized::marked;
use super::{Pool, Reuse, client_builder};
use crate::credentials::CredentialSet;
use crate::oauth::TokenRefresher;
use crate::{NamedBy, Network, internal};

/// It covers the look-up too, which takes five seconds to give up on a silent server.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const MAX_REDIRECTS: usize = 5;
const MAX_IDLE_PER_ORIGIN: usize = 16;

/// One tenant's clients for calls. They are kept apart from those that fetch documents, so that a
/// large walk evicts no caller's connection, and its limits hold up no call.
pub(crate) type CallClients = Pool<CallKey, CallClient>;

/// A client for calls to one origin.
pub(crate) struct CallClient {
    pub(super) http: Client,
    pub(super) activity: Mutex<Activity>,
}

/// When a client's forwarded requests were last answered.
#[derive(Clone, Copy, Default)]
pub(super) struct Activity {
    pub(super) answered_at: Option<Instant>,
    /// The same, leaving out heartbeats.
    pub(super) called_at: Option<Instant>,
    pub(super) is_http2: bool,
}

impl From<Client> for CallClient {
    fn from(http: Client) -> Self {
        Self { http, activity: Mutex::default() }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct CallKey {
    pub(crate) origin: Origin,
    pub(super) named_by: NamedBy,
    pub(super) credentials: CredentialSet,
    pub(super) purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    /// The client is handed out, so it adds the headers with this digest. They change when a secret
    /// is rotated. Under OAuth, one that has a token lives beside one that is given it for each request.
    Lend {
        secrets: Digest,
        has_authorization: bool,
    },
    Forward(Reuse),
}

/// Makes requests to agents, under the address policy. It is cheap to clone.
#[derive(Clone)]
pub struct HttpClient {
    network: Network,
    tls: Arc<ClientConfig>,
    /// Dials nothing, for the rare request that has no client of its own to fail with.
    closed: Client,
    _refresher: Option<Arc<TokenRefresher>>,
}

impl HttpClient {
    pub(crate) async fn new(network: Network) -> Result<Self, Problem> {
        let tls = Arc::clone(network.tenant.transport.tls.config().await?);
        let closed = refusing(&tls, internal("no client could be built"))?;
        network.tenant.keyring.prepare().await;
        let refresher = TokenRefresher::start(&network.tenant).await?;
        Ok(Self { network, tls, closed, _refresher: refresher.map(Arc::new) })
    }

    /// Begins a `GET`.
    pub fn get(&self, url: impl AsRef<str>) -> RequestBuilder {
        self.request(Method::GET, url)
    }

    /// Begins a `POST`.
    pub fn post(&self, url: impl AsRef<str>) -> RequestBuilder {
        self.request(Method::POST, url)
    }

    /// Begins a request.
    pub fn request(&self, method: Method, url: impl AsRef<str>) -> RequestBuilder {
        let client = self.for_origin(&url).or_else(|refusal| refusing(&self.tls, refusal));
        let request = client.as_ref().unwrap_or(&self.closed).request(method, url.as_ref());
        if self.uses_oauth(url.as_ref()) { marked(request, &self.network) } else { request }
    }

    fn uses_oauth(&self, url: &str) -> bool {
        let tenant = &self.network.tenant;
        let is_covered = |url| tenant.authorizer_for(&url).is_some();
        !tenant.authorizers.is_empty() && self.check(url).is_ok_and(is_covered)
    }

    /// The network that it sends on.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// `url`, if the policy lets it be dialled.
    pub fn check(&self, url: &str) -> Result<Url, Problem> {
        self.network.tenant.checked_url(&Endpoint::new(url))
    }

    /// The reqwest client for `url`, for a library that wants one. It adds the credentials for that
    /// URL to whatever it sends, so use it for no other, and ask again for each call.
    pub fn for_origin(&self, url: impl AsRef<str>) -> Result<Client, Problem> {
        let tenant = &self.network.tenant;
        let url = self.check(url.as_ref())?;
        let credentials = tenant.keyring.select(&url);
        let mut headers = tenant.keyring.headers_now(&credentials)?;
        if let Some(authorizer) = tenant.authorizers.among(&credentials) {
            headers.insert(AUTHORIZATION, authorizer.header_now(tenant, &url)?);
        }
        call_client(&self.network, NamedBy::Operator, &url, headers, &self.tls)
    }
}

impl fmt::Debug for HttpClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpClient").field("network", &self.network).finish_non_exhaustive()
    }
}

/// The client for `url`, which adds `headers` to each request. It looks its host up for each new
/// connection.
pub(crate) fn call_client(
    network: &Network,
    named_by: NamedBy,
    url: &Url,
    headers: HeaderMap,
    tls: &ClientConfig,
) -> Result<Client, Problem> {
    let has_authorization = headers.contains_key(AUTHORIZATION);
    let key = CallKey {
        origin: url.origin(),
        named_by,
        credentials: network.tenant.keyring.select(url),
        purpose: Purpose::Lend { secrets: Digest::of(headers.values()), has_authorization },
    };
    if let Some(client) = network.call_clients.get(&key) {
        return Ok(client.http.clone());
    }
    // Otherwise a secret that changes often would crowd out the other origins.
    network.call_clients.discard(|old| {
        old.origin == key.origin
            && old.named_by == named_by
            && old.credentials == key.credentials
            && matches!(old.purpose, Purpose::Lend { has_authorization: old, .. } if old == has_authorization)
            && old.purpose != key.purpose
    });

    let tenant = Arc::clone(&network.tenant);
    let credentials = key.credentials.clone();
    let redirects = Policy::custom(move |attempt| {
        if tenant.keyring.select(attempt.url()) == credentials {
            repeat_within_origin(attempt)
        } else {
            attempt.stop()
        }
    });
    let builder = call_client_builder(network, &key, url, tls)?
        .default_headers(headers)
        .redirect(redirects)
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_max_idle_per_host(MAX_IDLE_PER_ORIGIN);
    let client = network
        .call_clients
        .get_or_build(&key, || builder.build().map(CallClient::from).map_err(internal))?;
    Ok(client.http.clone())
}

/// The start of every client for calls to the origin of `url`.
pub(super) fn call_client_builder(
    network: &Network,
    key: &CallKey,
    url: &Url,
    tls: &ClientConfig,
) -> Result<ClientBuilder, Problem> {
    let builder =
        network.tenant.resolving_client_builder(key.named_by, url, &key.credentials, tls)?;
    Ok(builder.https_only(url.scheme() != "http"))
}

/// Any other redirect is handed to the caller as the response.
fn repeat_within_origin(attempt: Attempt<'_>) -> Action {
    let repeats =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    match attempt.previous() {
        hops if hops.len() > MAX_REDIRECTS => attempt.error("too many redirects"),
        [first, ..] if repeats && first.origin() == attempt.url().origin() => attempt.follow(),
        _ => attempt.stop(),
    }
}

/// A client whose every connection fails with `refusal`, which is the only way to fail a request in advance.
fn refusing(tls: &ClientConfig, refusal: Problem) -> Result<Client, Problem> {
    let refuse = move |_| std::future::ready(Err(BoxError::from(refusal.clone())));
    client_builder(tls.clone(), None)
        .connector_layer(layer_fn(move |_| service_fn(refuse.clone())))
        .build()
        .map_err(internal)
}
