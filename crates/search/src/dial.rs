//! How callers reach the agents that were found.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Digest, Endpoint, Problem, ProblemKind, without_secrets};
use hashlink::LruCache;
use http::HeaderMap;
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use rustls::ClientConfig;
use tower::layer::layer_fn;
use tower::{BoxError, service_fn};
use url::{Origin, Url};

use crate::Network;
use crate::access::Grant;
use crate::fetch::client_builder;
use crate::network::{Reach, Tenant};
use crate::transport::internal;

/// It covers the look-up too, which takes five seconds to give up on a silent server.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;
const MAX_IDLE_PER_ORIGIN: usize = 16;
const MAX_ORIGINS: usize = 256;

pub(crate) async fn checked_addrs(
    tenant: &Tenant,
    endpoint: &Endpoint,
) -> Result<Vec<SocketAddr>, Problem> {
    let url = checked_url(tenant, Reach::Configured, endpoint)?;
    tenant.permitted(Reach::Configured, &url, &tenant.addresses.or_last_good(&url).await?)
}

fn checked_url(tenant: &Tenant, reach: Reach, endpoint: &Endpoint) -> Result<Url, Problem> {
    tenant.policy(reach).check_endpoint(endpoint)?;
    endpoint.parsed().filter(|_| !endpoint.is_local()).ok_or_else(|| {
        Problem::new(ProblemKind::Forbidden, "a local locator cannot be dialled")
            .about(without_secrets(&endpoint.url))
    })
}

/// A connection pool for each origin in recent use.
pub(crate) struct Pools(Mutex<LruCache<Pool, Client>>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Pool {
    origin: Origin,
    reach: Reach,
    grant: Grant,
    /// Of the headers that its client adds, which change when a secret is rotated.
    secrets: Digest,
}

impl Default for Pools {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_ORIGINS)))
    }
}

impl Pools {
    /// A host may have moved to another address while its old server goes on answering.
    pub(crate) fn discard(&self, url: &Url) {
        let origin = url.origin();
        discard_where(&mut self.0.lock(), |pool| pool.origin == origin);
    }
}

fn discard_where(pools: &mut LruCache<Pool, Client>, is_stale: impl Fn(&Pool) -> bool) {
    let stale = pools.iter().map(|(pool, _)| pool).filter(|pool| is_stale(pool));
    for pool in stale.cloned().collect::<Vec<_>>() {
        pools.remove(&pool);
    }
}

/// Makes requests to agents, under the address policy. It is cheap to clone.
///
/// Each URL is checked, and each connection goes to an address that was checked: while DNS is down,
/// the last good one. A request that is refused fails as one that could not connect. After a
/// rediscovery, the agent's origin gets new connections. Each request carries the credentials that
/// cover its URL, as they are when it is begun.
///
/// Only a 307 or 308 within the origin and its credentials is followed, since any other redirect can come after the
/// server has acted.
#[derive(Clone)]
pub struct HttpClient {
    network: Network,
    tls: Arc<ClientConfig>,
    /// Dials nothing, for the rare request that has no client of its own to fail with.
    closed: Client,
}

impl HttpClient {
    pub(crate) async fn new(network: Network) -> Result<Self, Problem> {
        let tls = Arc::clone(network.tenant.transport.tls.config().await?);
        let closed = refusing(&tls, internal("no client could be built"))?;
        network.tenant.keyring.prepare().await;
        Ok(Self { network, tls, closed })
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
        client.as_ref().unwrap_or(&self.closed).request(method, url.as_ref())
    }

    /// Shakes hands with the MCP server at `url`. No tool has been called by then, so any
    /// failure is [`not_sent`](agent_locus_core::Failure::not_sent).
    #[cfg(feature = "probe")]
    pub async fn mcp(
        &self,
        url: impl AsRef<str>,
    ) -> Result<crate::support::McpSession, agent_locus_core::Failure> {
        use agent_locus_core::{Failure, Outcome};

        let url =
            checked_url(&self.network.tenant, Reach::Configured, &Endpoint::new(url.as_ref()))
                .map_err(|refusal| Failure::new(Outcome::Unreachable, refusal).not_sent())?;
        crate::support::McpSession::within(Reach::Configured, &self.network, &url)
            .await
            .map_err(Failure::not_sent)
    }

    /// The reqwest client for `url`, for a library that wants one. It adds the credentials for that
    /// URL to whatever it sends, so use it for no other, and ask again for each call.
    pub fn for_origin(&self, url: impl AsRef<str>) -> Result<Client, Problem> {
        let tenant = &self.network.tenant;
        let url = checked_url(tenant, Reach::Configured, &Endpoint::new(url.as_ref()))?;
        let headers = tenant.keyring.headers_at_once(&tenant.keyring.grant(&url))?;
        pooled_client(&self.network, Reach::Configured, &url, headers, &self.tls)
    }
}

/// The client for `url`, which adds `headers` to each request.
pub(crate) fn pooled_client(
    network: &Network,
    reach: Reach,
    url: &Url,
    headers: HeaderMap,
    tls: &ClientConfig,
) -> Result<Client, Problem> {
    let (tenant, grant) = (Arc::clone(&network.tenant), network.tenant.keyring.grant(url));
    let secrets = Digest::of(headers.values());
    let pool = Pool { origin: url.origin(), reach, grant: grant.clone(), secrets };
    let mut pools = network.pools.0.lock();
    if let Some(client) = pools.get(&pool) {
        return Ok(client.clone());
    }
    let mut builder = tenant.client_builder(&grant, tls)?;
    if tenant.transport.proxy.is_none() {
        let resolver = CheckedResolver { tenant: Arc::clone(&tenant), reach, url: url.clone() };
        builder = builder.dns_resolver(resolver);
    }
    let client = builder
        .https_only(url.scheme() != "http")
        .default_headers(headers)
        .redirect(Policy::custom(move |attempt| {
            match tenant.keyring.grant(attempt.url()) == grant {
                true => repeat_within_origin(attempt),
                false => attempt.stop(),
            }
        }))
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_max_idle_per_host(MAX_IDLE_PER_ORIGIN)
        .build()
        .map_err(internal)?;
    // Otherwise a secret that changes often would crowd out the other origins.
    discard_where(&mut pools, |old| {
        (&old.origin, old.reach, &old.grant) == (&pool.origin, pool.reach, &pool.grant)
    });
    pools.insert(pool, client.clone());
    Ok(client)
}

impl fmt::Debug for HttpClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpClient").field("network", &self.network).finish_non_exhaustive()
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

struct CheckedResolver {
    tenant: Arc<Tenant>,
    reach: Reach,
    url: Url,
}

impl Resolve for CheckedResolver {
    fn resolve(&self, host: Name) -> Resolving {
        let (tenant, reach, url) = (Arc::clone(&self.tenant), self.reach, self.url.clone());
        Box::pin(async move {
            if url.host_str() != Some(host.as_str()) {
                return Err(Problem::new(
                    ProblemKind::Forbidden,
                    "this client is for another origin",
                )
                .into());
            }
            let permitted =
                tenant.permitted(reach, &url, &tenant.addresses.or_last_good(&url).await?)?;
            Ok(Box::new(permitted.into_iter()) as Addrs)
        })
    }
}
