//! One tenant's guarded way out.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use agent_locus_core::store::Shelf;
use agent_locus_core::{AddressPolicy, Endpoint, Problem, ProblemKind, Timestamp, without_secrets};
use futures_util::future::BoxFuture;
use http::HeaderMap;
use rustls::ClientConfig;
use url::Url;

use crate::credentials::CredentialSet;
use crate::dns::{Addresses, Resolver, is_localhost};
use crate::fetch::{History, NegativeCache, SharedFetches};
use crate::http::{CallClients, RetryAfter, call_client, client_builder, racing};
use crate::jose::KeyCache;
use crate::oauth::{Authorizer, Authorizers};
use crate::parse::offload::ParserQueues;
use crate::task::Share;
use crate::{AidPolicy, HttpClient, Keyring, Transport};

const MAX_CALLED_ORIGINS: usize = 256;
/// A caller with an open connection needs no look-up itself, so it is not held up long for ours.
const WAIT_BEFORE_A_CALL: Duration = Duration::from_millis(200);
/// How long a look-up is waited for before a host's last good addresses are dialled.
const WAIT_FOR_DNS: Duration = Duration::from_secs(1);

/// Where a tenant may go, and as whom.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// For whatever publishers name.
    pub policy: AddressPolicy,
    /// For configured agents, and for callers' own requests.
    pub operator_policy: AddressPolicy,
    /// Its credentials.
    pub keyring: Keyring,
}

/// Who named a URL, and so which address policy it is under.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum NamedBy {
    /// A publisher or a registry named it.
    Publisher,
    /// The operator or the caller named it.
    Operator,
}

/// A [`Transport`] under one tenant's address policy and share of the limits. Clones are the same
/// network.
#[derive(Clone)]
pub struct Network {
    pub(crate) tenant: Arc<Tenant>,
    pub(crate) call_clients: Arc<CallClients>,
}

impl Network {
    /// A network that goes only where `policy` permits, and keeps last good addresses on `shelf`.
    pub fn new(transport: &Transport, policy: AddressPolicy, shelf: Arc<dyn Shelf>) -> Self {
        let access = Access { operator_policy: policy.clone(), policy, ..Access::default() };
        Self::with_access(transport, access, shelf)
    }

    /// A network with credentials, or with a wider policy for configured agents.
    pub fn with_access(transport: &Transport, access: Access, shelf: Arc<dyn Shelf>) -> Self {
        static TENANTS: AtomicU64 = AtomicU64::new(0);
        let resolver = Arc::new(Resolver::new(transport));
        let addresses =
            Addresses::new(resolver.clone(), access.operator_policy.clone(), shelf.clone());
        let tenant = Tenant {
            id: TENANTS.fetch_add(1, Ordering::Relaxed),
            transport: transport.clone(),
            policy: access.policy,
            operator_policy: access.operator_policy,
            authorizers: Authorizers::new(&access.keyring),
            keyring: access.keyring,
            negative_cache: NegativeCache::default(),
            retry_after: RetryAfter::default(),
            shared_fetches: SharedFetches::default(),
            history: History::new(shelf),
            key_cache: KeyCache::default(),
            addresses: Arc::new(addresses),
            resolver,
            busy_origins: transport.busy_origins.share(),
            http1_origins: transport.http1_origins.share(),
            extra_attempts: transport.extra_attempts.share(),
            http_requests: transport.http_requests.share(),
        };
        Self {
            tenant: Arc::new(tenant),
            call_clients: Arc::new(CallClients::new(MAX_CALLED_ORIGINS)),
        }
    }

    /// Starts with the last good addresses of `previous`. They pass this policy before they are dialled.
    pub fn inherit_addresses(&self, previous: &Self) {
        self.tenant.addresses.inherit_last_good(&previous.tenant.addresses);
    }

    /// The addresses at which the policy permits `endpoint` to be dialled: never none.
    ///
    /// While DNS is failing these are the last good ones. A name that no longer exists has none.
    pub async fn checked_addrs(&self, endpoint: &Endpoint) -> Result<Vec<SocketAddr>, Problem> {
        let url = self.tenant.checked_url(endpoint)?;
        self.tenant.dialable(NamedBy::Operator, &url).await
    }

    /// Checks `endpoint` for a caller who will resolve its host again, and may dial any of its
    /// addresses. So all of them have to pass the policy.
    pub async fn check_endpoint(&self, endpoint: &Endpoint) -> Result<(), Problem> {
        let tenant = &self.tenant;
        let url = tenant.checked_url(endpoint)?;
        let policy = tenant.policy(NamedBy::Operator);
        // `localhost` has passed as 127.0.0.1, which is all that people allow for it.
        if policy.names(&url) || is_localhost(&url) || tenant.proxy_for(&url).is_some() {
            return Ok(());
        }
        for address in tenant.addresses.or_last_good(&url, policy, WAIT_BEFORE_A_CALL).await? {
            policy.check_address(&url, address)?;
        }
        Ok(())
    }

    /// A client for calling agents, which finds and checks addresses as
    /// [`checked_addrs`](Self::checked_addrs) does. All of one network's clients share their connections.
    pub async fn http_client(&self) -> Result<HttpClient, Problem> {
        HttpClient::new(self.clone()).await
    }

    /// Makes the next call to the origin of `url` start on a new connection.
    pub fn close_connections(&self, url: &Url) {
        let origin = url.origin();
        self.call_clients.discard(|key| key.origin == origin);
    }

    /// The origins that have asked this network to stay away.
    pub fn retry_after(&self) -> &RetryAfter {
        &self.tenant.retry_after
    }

    /// Whether a request for `url` carries a credential whose replies have to stay out of the store.
    pub fn has_private_credential_for(&self, url: &Url) -> bool {
        self.tenant.keyring.is_private(&self.tenant.keyring.select(url))
    }

    /// Whether a request for `url` carries a credential in the header `name`.
    pub fn has_credential_in_header(&self, url: &Url, name: &str) -> bool {
        self.tenant.keyring.sets_header(&self.tenant.keyring.select(url), name)
    }

    /// What it shares with the process's other tenants.
    pub fn transport(&self) -> &Transport {
        &self.tenant.transport
    }

    /// What the operator demands of AID records.
    pub fn aid_policy(&self) -> AidPolicy {
        self.tenant.transport.aid_policy
    }

    /// The queues in which the process's documents wait to be parsed.
    pub fn parser_queues(&self) -> &ParserQueues {
        &self.tenant.transport.parser_queues
    }

    /// Whether it has credentials, or may reach more for configured agents than for others.
    pub fn is_privileged(&self) -> bool {
        let tenant = &self.tenant;
        tenant.operator_policy != tenant.policy || tenant.keyring.identity().is_some()
    }

    /// A client for `url` alone, under the policy of `named_by` and with the credentials for that URL.
    /// An OAuth token is added by [`send`](Self::send), since the client may outlive it.
    pub async fn client_for(
        &self,
        named_by: NamedBy,
        url: &Url,
    ) -> Result<reqwest::Client, Problem> {
        let tenant = &self.tenant;
        tenant.policy(named_by).check_url(url)?;
        let headers = tenant.keyring.headers(&tenant.keyring.select(url)).await?;
        call_client(self, named_by, url, headers, tenant.transport.tls.config().await?)
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network").field("policy", &self.tenant.policy).finish_non_exhaustive()
    }
}

/// A network without its callers' connections, so that those can refer to it.
pub(crate) struct Tenant {
    pub(crate) id: u64,
    pub(crate) transport: Transport,
    policy: AddressPolicy,
    operator_policy: AddressPolicy,
    pub(crate) keyring: Keyring,
    pub(crate) authorizers: Authorizers,
    pub(crate) negative_cache: NegativeCache,
    pub(crate) retry_after: RetryAfter,
    pub(crate) shared_fetches: SharedFetches,
    pub(crate) history: History,
    pub(crate) key_cache: KeyCache,
    pub(crate) resolver: Arc<Resolver>,
    pub(crate) addresses: Arc<Addresses>,
    pub(crate) busy_origins: Share,
    pub(crate) http1_origins: Share,
    pub(crate) extra_attempts: Share,
    pub(crate) http_requests: Share,
}

impl Tenant {
    pub(crate) fn now(&self) -> Timestamp {
        self.transport.clock.now()
    }

    /// What supplies the tokens for `url`, if an OAuth credential is the one to use there.
    pub(crate) fn authorizer_for(&self, url: &Url) -> Option<&Authorizer> {
        if self.authorizers.is_empty() {
            return None;
        }
        self.authorizers.among(&self.keyring.select(url))
    }

    pub(crate) fn policy(&self, named_by: NamedBy) -> &AddressPolicy {
        match named_by {
            NamedBy::Publisher => &self.policy,
            NamedBy::Operator => &self.operator_policy,
        }
    }

    /// Whether `url` may be at a private address only because a configured agent is at its origin.
    pub(crate) fn is_reserved(&self, url: &Url) -> bool {
        self.operator_policy.names(url) && !self.policy.names(url)
    }

    /// The proxy that carries requests for `url`, or `None` if its host is dialled directly.
    pub(crate) fn proxy_for(&self, url: &Url) -> Option<&reqwest::Proxy> {
        self.transport.proxy.as_ref()?.route_to(url)
    }

    /// Lets the process recognise a request with `headers` if that comes back to it.
    pub(crate) fn mark(&self, headers: &mut HeaderMap) {
        if let Some(marker) = &self.transport.loop_marker {
            marker.add_to(headers);
        }
    }

    /// The start of every client for `url`. It has the TLS credentials of `credentials`, and connects
    /// through the proxy or else only to `addresses`.
    pub(crate) fn client_builder(
        &self,
        url: &Url,
        credentials: &CredentialSet,
        common: &ClientConfig,
        addresses: impl Fn() -> BoxFuture<'static, Result<Vec<SocketAddr>, Problem>>
        + Send
        + Sync
        + 'static,
    ) -> Result<reqwest::ClientBuilder, Problem> {
        let proxy = self.proxy_for(url);
        let mut headers = HeaderMap::new();
        self.mark(&mut headers);
        let builder =
            client_builder(self.keyring.tls(credentials, common)?, proxy).default_headers(headers);
        Ok(if proxy.is_some() { builder } else { racing(builder, self, url, addresses) })
    }

    /// The same for a client that looks its host up for each new connection, under the policy of `named_by`.
    pub(crate) fn resolving_client_builder(
        self: &Arc<Self>,
        named_by: NamedBy,
        url: &Url,
        credentials: &CredentialSet,
        common: &ClientConfig,
    ) -> Result<reqwest::ClientBuilder, Problem> {
        let target = Arc::new((Arc::clone(self), url.clone()));
        self.client_builder(url, credentials, common, move || {
            let target = Arc::clone(&target);
            Box::pin(async move {
                let (tenant, url) = &*target;
                tenant.dialable(named_by, url).await
            })
        })
    }

    /// The URL of `endpoint`, if callers may dial it.
    pub(crate) fn checked_url(&self, endpoint: &Endpoint) -> Result<Url, Problem> {
        self.policy(NamedBy::Operator).check_endpoint(endpoint)?;
        endpoint.parsed().filter(|_| !endpoint.is_local()).ok_or_else(|| {
            Problem::new(ProblemKind::Forbidden, "a local locator cannot be dialled")
                .about(without_secrets(&endpoint.url))
        })
    }

    /// Where a client may dial `url` now: while DNS is failing, at the last good addresses.
    pub(crate) async fn dialable(
        &self,
        named_by: NamedBy,
        url: &Url,
    ) -> Result<Vec<SocketAddr>, Problem> {
        let addresses =
            self.addresses.or_last_good(url, self.policy(named_by), WAIT_FOR_DNS).await?;
        self.permitted(named_by, url, &addresses)
    }

    /// Those addresses of the host of `url` that the policy permits, with the port to dial;
    /// or the first refusal, if it permits none.
    pub(crate) fn permitted(
        &self,
        named_by: NamedBy,
        url: &Url,
        all: &[IpAddr],
    ) -> Result<Vec<SocketAddr>, Problem> {
        let port = match url.port_or_known_default() {
            Some(443) | None => self.transport.https_port.unwrap_or(443),
            Some(port) => port,
        };
        let check = |address| self.policy(named_by).check_address(url, address);
        let passed = all.iter().filter(|&&it| check(it).is_ok());
        let passed: Vec<_> = passed.map(|&it| SocketAddr::new(it, port)).collect();
        if let ([], [first, ..]) = (passed.as_slice(), all) {
            check(*first)?;
        }
        Ok(passed)
    }
}

#[cfg(test)]
pub(crate) struct NoShelf;

#[cfg(test)]
#[agent_locus_core::async_trait]
impl Shelf for NoShelf {
    async fn get(&self, _: &str) -> Option<bytes::Bytes> {
        None
    }

    fn put(&self, _: &str, _: bytes::Bytes, _: Duration) {}
}
