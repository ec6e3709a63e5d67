//! One tenant's guarded way out.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use agent_locus_core::store::Shelf;
use agent_locus_core::{AddressPolicy, Endpoint, Problem};
use url::Url;

use crate::dial::{self, Pools};
use crate::dns::{Addresses, Resolver};
use crate::quota::Share;
use crate::{HttpClient, Transport};

/// A [`Transport`] under one tenant's address policy and share of the limits. Clones are the same
/// network.
#[derive(Clone)]
pub struct Network {
    pub(crate) tenant: Arc<Tenant>,
    pub(crate) pools: Arc<Pools>,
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
        Self { tenant: Arc::new(tenant), pools: Arc::default() }
    }

    /// The addresses at which the policy permits `endpoint` to be dialled: never none.
    ///
    /// While DNS is failing these are the last good ones. A name that no longer exists has none.
    pub async fn checked_addrs(&self, endpoint: &Endpoint) -> Result<Vec<SocketAddr>, Problem> {
        dial::checked_addrs(&self.tenant, endpoint).await
    }

    /// A client for calling agents, which finds and checks addresses as
    /// [`checked_addrs`](Self::checked_addrs) does. All of one network's clients share their connections.
    pub async fn http_client(&self) -> Result<HttpClient, Problem> {
        HttpClient::new(self.clone()).await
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
    pub(crate) policy: AddressPolicy,
    pub(crate) resolver: Arc<Resolver>,
    pub(crate) addresses: Addresses,
    pub(crate) busy_origins: Share,
    pub(crate) http_requests: Share,
}

impl Tenant {
    /// Those addresses of the host of `url` that the policy permits, with the port to dial;
    /// or the first refusal, if it permits none.
    pub(crate) fn permitted(&self, url: &Url, all: &[IpAddr]) -> Result<Vec<SocketAddr>, Problem> {
        let port = match url.port_or_known_default() {
            Some(443) | None => self.transport.https_port.unwrap_or(443),
            Some(port) => port,
        };
        let check = |address| self.policy.check_address(url, address);
        let passed = all.iter().filter(|&&it| check(it).is_ok());
        let passed: Vec<_> = passed.map(|&it| SocketAddr::new(it, port)).collect();
        if let ([], [first, ..]) = (passed.as_slice(), all) {
            check(*first)?;
        }
        Ok(passed)
    }
}
