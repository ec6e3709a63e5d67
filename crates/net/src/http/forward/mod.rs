//! Sending a caller's request on, as it is: under the address policy, with the credentials for its
//! URL, and with nothing decoded.

mod dial;
mod heartbeat;
mod upload;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::Problem;
use http::header::{AUTHORIZATION, LOCATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Version};
use reqwest::redirect::Policy;
use reqwest::{Client, Request, Response};
use tokio::time::{Instant, timeout};
use url::Url;

pub use self::dial::ConnectWait;
use self::dial::StillConnecting;
pub use self::heartbeat::Heartbeat;
pub use self::upload::{MAX_BUFFERED_BYTES, Upload};
use super::client::{Activity, CallClient, CallKey, MAX_REDIRECTS, Purpose, call_client_builder};
use super::root_cause;
use crate::oauth::NoHeader;
use crate::{NamedBy, Network, internal};

/// Enough for a burst of concurrent callers to find their connections again.
const MAX_IDLE_PER_ORIGIN: usize = 256;
/// Below the five seconds after which uvicorn and Node close an idle connection. A request that meets
/// the close, or a connection that has gone dead, may have arrived, and so often cannot be repeated.
const BRIEF_IDLE_TIME: Duration = Duration::from_secs(4);

/// A request to forward.
pub struct Outgoing<'a> {
    pub method: &'a Method,
    pub url: Url,
    /// The URL whose credentials it carries, if that is not `url`. It must have the same origin.
    pub on_behalf_of: Option<&'a Url>,
    /// A header here outranks a credential of the same name.
    pub headers: &'a HeaderMap,
    pub body: &'a Upload,
    pub connect_wait: ConnectWait,
    /// How long an OAuth token is waited for. `None` sends no credential's header at all.
    pub credential_wait: Option<Duration>,
    pub reuse: Reuse,
}

impl Outgoing<'_> {
    /// The URL that decides which credentials it carries.
    fn credentials_url(&self) -> &Url {
        self.on_behalf_of.filter(|it| it.origin() == self.url.origin()).unwrap_or(&self.url)
    }
}

/// How long after its last response a connection may carry another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reuse {
    Brief,
    Never,
}

/// Why a forwarded request got no response.
#[derive(Debug)]
pub enum ForwardError {
    /// Nothing was sent: the policy forbids the URL, or a credential cannot be used.
    Refused(Problem),
    /// Nothing was sent: the wait for a connection ended. The connection is still being made, and
    /// the next request to that origin takes it over.
    StillConnecting,
    Http(reqwest::Error),
}

impl From<Problem> for ForwardError {
    fn from(problem: Problem) -> Self {
        Self::Refused(problem)
    }
}

impl From<NoHeader> for ForwardError {
    fn from(error: NoHeader) -> Self {
        match error {
            NoHeader::ServerIsSilent => Self::StillConnecting,
            NoHeader::Failed(problem) => Self::Refused(problem),
        }
    }
}

impl From<reqwest::Error> for ForwardError {
    fn from(error: reqwest::Error) -> Self {
        let error_ref: &(dyn Error + 'static) = &error;
        if root_cause(error_ref).is::<StillConnecting>() {
            Self::StillConnecting
        } else {
            Self::Http(error)
        }
    }
}

impl Network {
    /// Sends `request`. It follows only a 307 or 308 within the origin and its credentials, since any
    /// other redirect can come after the server has acted.
    pub async fn forward(&self, mut request: Outgoing<'_>) -> Result<Response, ForwardError> {
        let mut redirects = 0;
        loop {
            let response = self.forward_authorized(&request).await?;
            // One server could otherwise borrow the credentials of another at the same origin.
            let keyring = &self.tenant.keyring;
            let keeps_credentials = |url: &Url| {
                request.on_behalf_of.is_some()
                    || keyring.select(url) == keyring.select(&request.url)
            };
            match redirect_within_origin(&response).filter(keeps_credentials) {
                Some(url) if redirects < MAX_REDIRECTS && request.body.is_kept() => {
                    request.url = url;
                    redirects += 1;
                }
                _ => return Ok(response),
            }
        }
    }

    /// Under an OAuth credential the request carries a token, and is repeated once after a 401.
    async fn forward_authorized(&self, outgoing: &Outgoing<'_>) -> Result<Response, ForwardError> {
        let tenant = &self.tenant;
        tenant.policy(NamedBy::Operator).check_url(&outgoing.url)?;
        let url = outgoing.credentials_url();
        let authorizer =
            tenant.authorizer_for(url).filter(|_| !outgoing.headers.contains_key(AUTHORIZATION));
        let mut oauth = None;
        if let Some((authorizer, wait)) = authorizer.zip(outgoing.credential_wait) {
            let token =
                authorizer.header_within(tenant, url, outgoing.connect_wait.max, wait).await?;
            oauth = Some((authorizer, wait, token));
        }
        let response = self.forward_once(outgoing, oauth.as_ref().map(|(.., token)| token)).await?;
        let is_rejected = response.status() == StatusCode::UNAUTHORIZED;
        let Some((authorizer, wait, token)) = oauth.filter(|_| is_rejected) else {
            return Ok(response);
        };

        let next =
            timeout(wait, authorizer.header_after_401(tenant, url, &token, response.headers()))
                .await;
        match next.map_err(|_| authorizer.too_late(wait))?? {
            Some(token) if outgoing.body.is_kept() => {
                drop(response);
                Box::pin(self.forward_once(outgoing, Some(&token))).await
            }
            _ => Ok(response),
        }
    }

    async fn forward_once(
        &self,
        outgoing: &Outgoing<'_>,
        token: Option<&HeaderValue>,
    ) -> Result<Response, ForwardError> {
        let tenant = &self.tenant;
        let url = &outgoing.url;
        let key = self.forwarding_key(outgoing.credentials_url(), outgoing.reuse);
        let mut request = Request::new(outgoing.method.clone(), url.clone());
        *request.headers_mut() = outgoing.headers.clone();
        tenant.mark(request.headers_mut());
        if outgoing.credential_wait.is_some() {
            for (name, value) in &tenant.keyring.headers(&key.credentials).await? {
                request.headers_mut().entry(name).or_insert_with(|| value.clone());
            }
        }
        if let Some(token) = token {
            request.headers_mut().insert(AUTHORIZATION, token.clone());
        }
        *request.body_mut() = Some(outgoing.body.to_body());

        let client = match self.live_client(&key) {
            Some(client) => client,
            None => {
                let client = Box::pin(self.forwarding_client(&key, url, outgoing.reuse)).await?;
                self.call_clients.get_or_build(&key, || Ok::<_, Problem>(client.into()))?
            }
        };
        let response = outgoing.connect_wait.apply(client.http.execute(request)).await?;
        if outgoing.reuse == Reuse::Brief {
            let mut activity = client.activity.lock();
            activity.answered_at = Some(Instant::now());
            activity.is_http2 = response.version() == Version::HTTP_2;
            if outgoing.method != Method::OPTIONS {
                activity.called_at = activity.answered_at;
            }
        }
        Ok(response)
    }

    fn forwarding_key(&self, url: &Url, reuse: Reuse) -> CallKey {
        CallKey {
            origin: url.origin(),
            named_by: NamedBy::Operator,
            credentials: self.tenant.keyring.select(url),
            purpose: Purpose::Forward(reuse),
        }
    }

    fn activity_at(&self, endpoint: &Url) -> Activity {
        let client = self.call_clients.get(&self.forwarding_key(endpoint, Reuse::Brief));
        client.map(|client| *client.activity.lock()).unwrap_or_default()
    }

    /// The pooled client for `key`, unless its server has not answered lately. reqwest times an
    /// HTTP/2 connection from its last request, so unanswered ones would keep a dead one in use.
    fn live_client(&self, key: &CallKey) -> Option<Arc<CallClient>> {
        let client = self.call_clients.get(key)?;
        let Activity { answered_at, is_http2, .. } = *client.activity.lock();
        if is_http2 && answered_at.is_some_and(|at| at.elapsed() > BRIEF_IDLE_TIME) {
            self.call_clients.discard(|pooled| pooled == key);
            return None;
        }
        Some(client)
    }

    async fn forwarding_client(
        &self,
        key: &CallKey,
        url: &Url,
        reuse: Reuse,
    ) -> Result<Client, Problem> {
        let tls = self.tenant.transport.tls.config().await?;
        let (max_idle, idle_time) = match reuse {
            Reuse::Brief => (MAX_IDLE_PER_ORIGIN, BRIEF_IDLE_TIME),
            Reuse::Never => (0, Duration::ZERO),
        };
        dial::resumable(call_client_builder(self, key, url, tls)?)
            .no_decompression()
            .redirect(Policy::none())
            .pool_max_idle_per_host(max_idle)
            .pool_idle_timeout(idle_time)
            .build()
            .map_err(internal)
    }
}

fn redirect_within_origin(response: &Response) -> Option<Url> {
    if !matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
    {
        return None;
    }
    let location = response.url().join(response.headers().get(LOCATION)?.to_str().ok()?).ok()?;
    (location.origin() == response.url().origin()).then_some(location)
}
