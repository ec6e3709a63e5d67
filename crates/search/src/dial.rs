//! How callers reach the agents that were found.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Endpoint, Problem, ProblemKind, without_secrets};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::{Action, Attempt, Policy};
use url::Url;

use crate::network::{Tenant, sift};
use crate::transport::internal;

/// It covers the look-up too, which takes five seconds to give up on a silent server.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;
const MAX_IDLE_PER_HOST: usize = 16;

pub(crate) async fn checked_addrs(
    tenant: &Tenant,
    endpoint: &Endpoint,
) -> Result<Vec<SocketAddr>, Problem> {
    tenant.policy.check_endpoint(endpoint)?;
    let url = endpoint.parsed().filter(|_| !endpoint.is_local()).ok_or_else(|| {
        Problem::new(ProblemKind::Forbidden, "a local locator cannot be dialled")
            .about(without_secrets(&endpoint.url))
    })?;
    tenant.permitted(&url, &tenant.addresses.or_last_good(&url).await?)
}

pub(crate) async fn http_client(tenant: &Arc<Tenant>) -> Result<reqwest::Client, Problem> {
    (tenant.transport.tls.client_builder().await?)
        .dns_resolver(CheckedResolver(tenant.clone()))
        .https_only(!tenant.policy.permits_plain_http())
        .redirect(Policy::custom(within_origin))
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_max_idle_per_host(MAX_IDLE_PER_HOST)
        .build()
        .map_err(internal)
}

/// A redirect that leaves the origin is handed to the caller as the response.
fn within_origin(attempt: Attempt<'_>) -> Action {
    match attempt.previous() {
        hops if hops.len() > MAX_REDIRECTS => attempt.error("too many redirects"),
        [first, ..] if first.origin() == attempt.url().origin() => attempt.follow(),
        _ => attempt.stop(),
    }
}

struct CheckedResolver(Arc<Tenant>);

impl Resolve for CheckedResolver {
    fn resolve(&self, host: Name) -> Resolving {
        let tenant = self.0.clone();
        Box::pin(async move {
            let url = Url::parse(&format!("https://{}/", host.as_str()))?;
            let all = tenant.addresses.or_last_good(&url).await?;
            // Zero stands for the scheme's port, and a port in the URL overrides either.
            let port = tenant.transport.https_port.unwrap_or(0);
            let passed = sift(&all, port, |it| tenant.policy.check_host_address(&url, it))?;
            Ok(Box::new(passed.into_iter()) as Addrs)
        })
    }
}
