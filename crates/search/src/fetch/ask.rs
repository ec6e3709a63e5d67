//! One anonymous GET whose answer is in its headers.

use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind, Timestamp};
use futures_util::future::join;
use http::{HeaderMap, StatusCode};
use tokio::time::{Instant, timeout};
use url::Url;

use super::origins::Route;
use crate::access::Grant;
use crate::dns::Lookup;
use crate::network::{Reach, Tenant};

const TIMEOUT: Duration = Duration::from_secs(5);

/// It follows no redirect, joins no other request and leaves the body unread.
pub(crate) struct Ask<'a> {
    pub(crate) url: &'a Url,
    pub(crate) headers: &'a HeaderMap,
    pub(crate) reach: Reach,
    pub(crate) forced_at: Option<Instant>,
    pub(crate) now: Timestamp,
}

impl Ask<'_> {
    pub(crate) async fn send(&self, tenant: &Tenant) -> Result<(StatusCode, HeaderMap), Problem> {
        let url = self.url;
        tenant.policy(self.reach).check_url(url)?;
        let (addresses, tls) = join(self.addresses(tenant), tenant.transport.tls.config()).await;
        let (addresses, tls) = (addresses?, tls?);
        // A grant's headers are never added. Its roots are of use, unless a certificate comes with them.
        let mut grant = tenant.keyring.grant(url);
        if tenant.keyring.tls(&grant, tls)?.client_auth_cert_resolver.has_certs() {
            grant = Grant::default();
        }
        let route = Route { tenant: tenant.id, origin: url.origin(), addresses, grant };
        let origins = &tenant.transport.origins;
        let origin = origins.get(&route, || tenant.client_builder(&route.grant, tls))?;

        let _turn = origin.turn(&tenant.busy_origins).await?;
        let _request = tenant.http_requests.acquire().await?;
        tenant.courtesy.check_pause(url, self.now).map_err(|it| it.problem)?;
        let response = timeout(TIMEOUT, origin.send(url, self.headers)).await.map_err(|_| {
            origins.discard(&route);
            Problem::new(ProblemKind::Timeout, format!("no response within {TIMEOUT:?}"))
        })??;
        tenant.courtesy.hear(url, response.status(), response.headers(), self.now);
        Ok((response.status(), response.headers().clone()))
    }

    async fn addresses(&self, tenant: &Tenant) -> Result<Vec<std::net::SocketAddr>, Problem> {
        if tenant.transport.proxy.is_some() {
            return Ok(Vec::new());
        }
        match tenant.addresses.of(self.url, self.forced_at).await? {
            Lookup::Found(found) => tenant.permitted(self.reach, self.url, &found.data),
            Lookup::Absent { .. } => {
                Err(Problem::new(ProblemKind::Unreachable, "its host has no address"))
            }
        }
    }
}
