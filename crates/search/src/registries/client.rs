//! Requests to registries: guarded, bounded, and obedient to rate limits.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Clock, Problem, ProblemKind, without_secrets};
use agent_locus_net::http::{Failure, Pause, SendError, explain};
use agent_locus_net::{NamedBy, Network, off_thread, read_body};
use bytes::Bytes;
use reqwest::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE, LOCATION};
use reqwest::{Response, StatusCode};
use serde_json::Value;
use url::Url;

use crate::registries::json::{malformed, text};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PAGE_BYTES: usize = 8 << 20;
const MAX_REDIRECTS: usize = 5;
const MAX_ERROR_BYTES: usize = 16 << 10;
const UNSTATED_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Client {
    network: Network,
    pub(crate) clock: Arc<dyn Clock>,
}

pub(crate) struct Call<'a> {
    pub(crate) url: &'a Url,
    /// What to `POST`. Without it the call is a `GET`.
    pub(crate) body: Option<&'a Value>,
    /// Whether a registry named the URL. It is then under the publishers' policy.
    pub(crate) is_referred: bool,
    pub(crate) timeout: Duration,
}

impl<'a> Call<'a> {
    pub(crate) fn get(url: &'a Url) -> Self {
        Self { url, body: None, is_referred: false, timeout: REQUEST_TIMEOUT }
    }
}

pub(crate) struct Reply {
    pub(crate) body: Value,
    pub(crate) may_be_stored: bool,
}

impl Client {
    pub(crate) fn new(network: Network, clock: Arc<dyn Clock>) -> Self {
        Self { network, clock }
    }

    /// Whether `url` is sent a credential whose replies have to stay off the shelf.
    pub(crate) fn is_private(&self, url: &Url) -> bool {
        self.network.has_private_credential_for(url)
    }

    pub(crate) async fn json(&self, call: Call<'_>) -> Result<Reply, Failure> {
        let mut response = self.send(&call).await?;
        if !response.status().is_success() {
            return Err(refusal(response).await);
        }
        let mut directives =
            response.headers().get_all(CACHE_CONTROL).iter().flat_map(|it| it.to_str());
        let may_be_stored = !self.is_private(call.url)
            && !directives.any(|it| it.to_ascii_lowercase().contains("no-store"));
        let body = read_body(&mut response, MAX_PAGE_BYTES).await?;
        let parse = move || {
            serde_json::from_str(&encoding_rs::UTF_8.decode(&body).0)
                .map_err(|error| malformed(format!("the reply is not JSON: {error}")))
        };
        Ok(Reply { body: off_thread(parse).await?, may_be_stored })
    }

    /// The file at `named`, or wherever that redirects to.
    ///
    /// Each hop is checked against the address policy and gets only the credentials for its own URL.
    /// Only the origin that the operator named is under the operator's policy.
    pub(crate) async fn download(&self, named: &Url, max_bytes: usize) -> Result<Bytes, Problem> {
        let mut url = named.clone();
        for _ in 0..=MAX_REDIRECTS {
            let call = Call { is_referred: url.origin() != named.origin(), ..Call::get(&url) };
            let mut response = self.send(&call).await?;
            match response.status().as_u16() {
                200..=299 => return read_body(&mut response, max_bytes).await,
                301..=303 | 307 | 308 => url = destination(&response)?,
                _ => return Err(refusal(response).await.problem),
            }
        }
        let message = format!("it redirects more than {MAX_REDIRECTS} times");
        Err(Problem::new(ProblemKind::Http, message))
    }

    async fn send(&self, call: &Call<'_>) -> Result<Response, Problem> {
        let url = call.url;
        self.network.retry_after().check(url, self.clock.now())?;
        let named_by = if call.is_referred { NamedBy::Publisher } else { NamedBy::Operator };
        let client = self.network.client_for(named_by, url).await?;
        let request = match call.body {
            Some(body) => client
                .post(url.clone())
                .header(CONTENT_TYPE, "application/json")
                .body(body.to_string()),
            None => client.get(url.clone()),
        };
        let request = request.header(ACCEPT, "application/json, */*;q=0.5");
        let response =
            self.network.send(request.timeout(call.timeout)).await.map_err(unanswered)?;
        if response.status().is_client_error() || response.status().is_server_error() {
            self.note_pause(url, &response);
        }
        Ok(response)
    }

    /// Registries also signal their rate limits with other errors, or with a bare 429.
    fn note_pause(&self, url: &Url, response: &Response) {
        let now = self.clock.now();
        let status = response.status();
        let is_limited = status == StatusCode::TOO_MANY_REQUESTS;
        let unstated = is_limited.then(|| Pause::unstated(status, UNSTATED_PAUSE));
        if let Some(pause) = Pause::stated_in(status, response.headers(), now).or(unstated) {
            self.network.retry_after().pause_origin(url, pause, now);
        }
    }
}

/// The API's path beneath `base`, unless the user has written some or all of it already.
pub(crate) fn beneath(base: &Url, path: &str) -> Url {
    let written = base.path().trim_end_matches('/');
    let starts = path.match_indices('/').map(|(at, _)| &path[..at]);
    let root = starts.chain([path]).rev().find_map(|start| written.strip_suffix(start));
    let mut url = base.clone();
    url.set_path(&format!("{}{path}", root.unwrap_or(written)));
    url
}

async fn refusal(mut response: Response) -> Failure {
    let status = response.status();
    let body = read_body(&mut response, MAX_ERROR_BYTES).await.unwrap_or_default();
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let mut message = format!("it answered {status}");
    if let Some(detail) = ["message", "detail", "title"].iter().find_map(|name| text(&body[name])) {
        message = format!("{message}: {detail}");
    }
    if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
        message.push_str("; it needs a credential that it accepts");
    }
    Failure { problem: Problem::http(status.as_u16(), message), status: Some(status) }
}

fn destination(redirect: &Response) -> Result<Url, Problem> {
    let location = redirect.headers().get(LOCATION).and_then(|it| it.to_str().ok());
    let Some(url) = location.and_then(|location| redirect.url().join(location).ok()) else {
        let message = format!("it answered {} without a usable Location", redirect.status());
        return Err(Problem::new(ProblemKind::Http, message));
    };
    // An allowance for a plain origin does not make a downgrade safe.
    if redirect.url().scheme() == "https" && url.scheme() != "https" {
        let message = format!("it redirects from HTTPS to {}", without_secrets(url.as_str()));
        return Err(Problem::new(ProblemKind::Forbidden, message));
    }
    Ok(url)
}

fn unanswered(error: SendError) -> Problem {
    match error {
        SendError::Credential(problem) => problem,
        SendError::Request(error) if error.is_timeout() => {
            Problem::new(ProblemKind::Timeout, "it did not answer in time")
        }
        SendError::Request(error) => explain("it cannot be reached", &error.without_url()),
    }
}
