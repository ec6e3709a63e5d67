//! What one tenant's requests share: its policies, credentials, caches and limits.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{AddressPolicy, Endpoint, Problem, ProblemKind, Timestamp, without_secrets};
use futures_util::future::BoxFuture;
use http::HeaderMap;
use rustls::ClientConfig;
use url::Url;

use super::NamedBy;
use crate::credentials::CredentialSet;
use crate::dns::{Addresses, Resolver};
use crate::fetch::{History, NegativeCache, SharedFetches};
use crate::http::{RetryAfter, client_builder, racing};
use crate::jose::KeyCache;
use crate::oauth::{Authorizer, Authorizers};
use crate::task::Share;
use crate::{Keyring, Transport};

/// How long a look-up is waited for before a host's last good addresses are dialled.
const WAIT_FOR_DNS: Duration = Duration::from_secs(1);

/// A network without its callers' connections, so that those can refer to it.
pub(crate) struct Tenant {
    pub(crate) id: u64,
    pub(crate) transport: Transport,
    pub(super) policy: AddressPolicy,
    pub(super) operator_policy: AddressPolicy,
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
