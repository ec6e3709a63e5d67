//! One tenant's guarded way out.

mod tenant;

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use agent_locus_core::store::Shelf;
use agent_locus_core::{AddressPolicy, Endpoint, Problem};
pub(crate) use tenant::Tenant;
use url::Url;

use crate::dns::{Addresses, Resolver, is_localhost};
use crate::fetch::{History, NegativeCache, SharedFetches};
use crate::http::{CallClients, RetryAfter, call_client};
use crate::jose::KeyCache;
use crate::oauth::Authorizers;
use crate::parse::offload::ParserQueues;
use crate::{AidPolicy, HttpClient, Keyring, Transport};

const MAX_CALLED_ORIGINS: usize = 256;
/// A caller with an open connection needs no look-up itself, so it is not held up long for ours.
const WAIT_BEFORE_A_CALL: Duration = Duration::from_millis(200);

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
