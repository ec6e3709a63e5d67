//! One tenant's guarded way out.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use agent_locus_core::store::Shelf;
use agent_locus_core::{AddressPolicy, Endpoint, Problem};
use tokio::sync::OnceCell;
use url::Url;

use crate::dns::{Addresses, Resolver};
use crate::quota::Share;
use crate::{Transport, dial};

/// A [`Transport`] under one tenant's address policy and share of the limits. Clones are the same
/// network.
#[derive(Clone)]
pub struct Network {
    pub(crate) tenant: Arc<Tenant>,
    http_client: Arc<OnceCell<reqwest::Client>>,
}

impl Network {
    /// A network that goes only where `policy` permits, and keeps last good addresses on `shelf`.
    pub fn new(transport: &Transport, policy: AddressPolicy, shelf: Arc<dyn Shelf>) -> Self {
        static TENANTS: AtomicU64 = AtomicU64::new(0);
        let resolver =
            Arc::new(Resolver::new(transport.servers.clone(), transport.dns_sockets.share()));
        let tenant = Tenant {
            id: TENANTS.fetch_add(1, Ordering::Relaxed),
            transport: transport.clone(),
            policy,
            addresses: Addresses::new(resolver.clone(), shelf),
            resolver,
            busy_origins: transport.busy_origins.share(),
            http_requests: transport.http_requests.share(),
        };
        Self { tenant: Arc::new(tenant), http_client: Arc::default() }
    }

    /// The addresses at which the policy permits `endpoint` to be dialled: never none.
    ///
    /// While DNS is failing these are the last good ones. A name that no longer exists has none.
    pub async fn checked_addrs(&self, endpoint: &Endpoint) -> Result<Vec<SocketAddr>, Problem> {
        dial::checked_addrs(&self.tenant, endpoint).await
    }

    /// A client for calling agents, which finds and checks addresses as
    /// [`checked_addrs`](Self::checked_addrs) does, uses no proxy, and follows redirects only within
    /// an origin.
    ///
    /// A host that is written as an IP address is never looked up, so this client does not see it.
    /// Such endpoints are for [`AddressPolicy::check_endpoint`] to check beforehand.
    pub async fn http_client(&self) -> Result<reqwest::Client, Problem> {
        self.http_client.get_or_try_init(|| dial::http_client(&self.tenant)).await.cloned()
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network").field("policy", &self.tenant.policy).finish_non_exhaustive()
    }
}

/// A network without its HTTP client, so that the client can refer to it.
pub(crate) struct Tenant {
    pub(crate) id: u64,
    pub(crate) transport: Transport,
    pub(crate) policy: AddressPolicy,
    pub(crate) resolver: Arc<Resolver>,
    pub(crate) addresses: Addresses,
    pub(crate) busy_origins: Share,
    pub(crate) http_requests: Share,
}

impl Tenant {
    /// Those addresses of the host of `url` that the policy permits, with the port to dial.
    pub(crate) fn permitted(&self, url: &Url, all: &[IpAddr]) -> Result<Vec<SocketAddr>, Problem> {
        let port = match url.port_or_known_default() {
            Some(443) | None => self.transport.https_port.unwrap_or(443),
            Some(port) => port,
        };
        sift(all, port, |address| self.policy.check_address(url, address))
    }
}

/// The addresses that pass `check`, or the first refusal if none does.
pub(crate) fn sift(
    all: &[IpAddr],
    port: u16,
    check: impl Fn(IpAddr) -> Result<(), Problem>,
) -> Result<Vec<SocketAddr>, Problem> {
    let passed: Vec<_> =
        all.iter().filter(|&&it| check(it).is_ok()).map(|&it| SocketAddr::new(it, port)).collect();
    if let ([], [first, ..]) = (passed.as_slice(), all) {
        check(*first)?;
    }
    Ok(passed)
}
