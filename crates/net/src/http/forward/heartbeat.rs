//! Keeps a connection open between calls, so that the next call needs no handshake.
//!
//! Servers close an idle connection within seconds, and only a request prevents that. It is
//! `OPTIONS /` without credentials, which runs no agent and counts against no key.

use std::collections::HashMap;
use std::time::Duration;

use http::header::CONNECTION;
use http::{HeaderMap, Method, StatusCode, Version};
use parking_lot::Mutex;
use reqwest::Response;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use url::Url;

use super::{BRIEF_IDLE_TIME, ConnectWait, Outgoing, Reuse, Upload};
use crate::Network;
use crate::http::client::{CONNECT_TIMEOUT, CallKey};
use crate::http::read_body;

const INTERVAL: Duration = BRIEF_IDLE_TIME.saturating_sub(Duration::from_secs(1));
/// How long after the last call it goes on. An agent that scales to zero must be able to.
const KEPT_OPEN_FOR: Duration = Duration::from_secs(10 * 60);
/// How long a server that turns the request down is left alone.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(60 * 60);
const LONGEST_PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);
const MAX_BODY_BYTES: usize = 16 << 10;

/// Keeps a tenant's connections open. Each runtime has its own connections, so it has to run on the
/// one that makes the calls.
pub struct Heartbeat {
    network: Network,
    started_at: Instant,
    /// Agents that share a connection share its requests.
    pauses: Mutex<HashMap<CallKey, Pause>>,
}

/// The wait before a connection's next request.
#[derive(Clone, Copy)]
struct Pause {
    until: Instant,
    after_failure: Duration,
}

impl Heartbeat {
    /// One whose first requests are due at once.
    pub fn new(network: Network) -> Self {
        Self { network, started_at: Instant::now(), pauses: Mutex::default() }
    }

    /// Whether nobody has called `endpoint` for so long that it is to be left alone. `None` stands
    /// for an agent whose address is not known.
    pub fn is_idle(&self, endpoint: Option<&Url>) -> bool {
        let called_at = endpoint.and_then(|it| self.network.activity_at(it).called_at);
        called_at.unwrap_or(self.started_at).max(self.started_at).elapsed() > KEPT_OPEN_FOR
    }

    /// Sends a request on the connection to `endpoint` if one is due, and otherwise waits a few seconds.
    pub async fn beat(&self, endpoint: &Url) {
        if self.is_idle(Some(endpoint)) {
            return sleep(INTERVAL).await;
        }
        let due = self.network.activity_at(endpoint).answered_at.map(|at| at + INTERVAL);
        if let Some(due) = due.filter(|due| Instant::now() < *due) {
            return sleep_until(due).await;
        }
        let key = self.network.forwarding_key(endpoint, Reuse::Brief);
        let Some(last_pause) = self.take_turn(&key) else { return sleep(INTERVAL).await };

        let (pause, after_failure) = match timeout(CONNECT_TIMEOUT, self.send(endpoint)).await {
            Ok(Some(Reception::Welcome)) => (Duration::ZERO, INTERVAL),
            Ok(Some(Reception::Refused)) => (PAUSE_AFTER_REFUSAL, INTERVAL),
            Ok(None) | Err(_) => {
                let pause = (2 * last_pause).min(LONGEST_PAUSE_AFTER_FAILURE);
                (pause, pause)
            }
        };
        self.pauses.lock().insert(key, Pause { until: Instant::now() + pause, after_failure });
        sleep(INTERVAL).await;
    }

    /// Unless the connection is paused, pauses it for the time of one request. Gives the pause that
    /// followed its last failure.
    fn take_turn(&self, key: &CallKey) -> Option<Duration> {
        let now = Instant::now();
        let mut pauses = self.pauses.lock();
        // Such as those of addresses that their agents have left.
        pauses.retain(|_, pause| now < pause.until + LONGEST_PAUSE_AFTER_FAILURE);
        let pause =
            pauses.entry(key.clone()).or_insert(Pause { until: now, after_failure: INTERVAL });
        if now < pause.until {
            return None;
        }
        pause.until = now + CONNECT_TIMEOUT;
        Some(pause.after_failure)
    }

    /// `None` if there was no reply.
    async fn send(&self, endpoint: &Url) -> Option<Reception> {
        let request = Outgoing {
            method: &Method::OPTIONS,
            url: endpoint.join("/").ok()?,
            on_behalf_of: Some(endpoint),
            headers: &HeaderMap::new(),
            body: &Upload::default(),
            connect_wait: ConnectWait { min: CONNECT_TIMEOUT, max: CONNECT_TIMEOUT },
            credential_wait: None,
            reuse: Reuse::Brief,
        };
        let mut response = self.network.forward(request).await.ok()?;
        // A connection goes back to the pool only once its reply has been read.
        if is_welcome(&response) && read_body(&mut response, MAX_BODY_BYTES).await.is_ok() {
            Some(Reception::Welcome)
        } else {
            Some(Reception::Refused)
        }
    }
}

enum Reception {
    Welcome,
    /// The server objects to such requests, or they keep no connection open.
    Refused,
}

/// A 401, 404 or 405 is the usual answer, and no objection.
fn is_welcome(response: &Response) -> bool {
    let status = response.status();
    let objects = status.is_server_error()
        || matches!(status, StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS);
    let connection = response.headers().get(CONNECTION);
    let closes = response.version() < Version::HTTP_11
        || connection.is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"close"));
    !objects && !closes
}
