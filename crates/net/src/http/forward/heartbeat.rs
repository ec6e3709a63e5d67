//! Keeps a connection open between calls, so that the next call needs no handshake.
//!
//! Servers close an idle connection within seconds, and only a request prevents that. It is
//! `OPTIONS /` without credentials, which runs no agent and counts against no key.

use std::time::Duration;

use http::header::CONNECTION;
use http::{HeaderMap, Method, StatusCode, Version};
use reqwest::Response;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use url::Url;

use super::{BRIEF_IDLE_TIME, ConnectWait, Outgoing, Reuse, Upload};
use crate::Network;
use crate::http::client::CONNECT_TIMEOUT;
use crate::http::read_body;

const INTERVAL: Duration = BRIEF_IDLE_TIME.saturating_sub(Duration::from_secs(1));
/// How long after the last call it goes on. An agent that scales to zero must be able to.
const KEPT_OPEN_FOR: Duration = Duration::from_secs(10 * 60);
/// How long a server that turns the request down is left alone.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(60 * 60);
const LONGEST_PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);
const MAX_BODY_BYTES: usize = 16 << 10;

/// Keeps one agent's connection open. Each runtime has its own connections, so it has to run on
/// the one that makes the calls.
#[derive(Debug)]
pub struct Heartbeat {
    network: Network,
    /// The time of the last call, or else of the start.
    called_at: Instant,
    paused_until: Instant,
    pause_after_failure: Duration,
}

impl Heartbeat {
    /// One whose first request is due at once.
    pub fn new(network: Network) -> Self {
        let now = Instant::now();
        Self { network, called_at: now, paused_until: now, pause_after_failure: INTERVAL }
    }

    /// Sends a request on the connection to `endpoint` if one is due, and otherwise waits a few seconds.
    pub async fn beat(&mut self, endpoint: &Url) {
        let activity = self.network.activity_at(endpoint);
        self.called_at = self.called_at.max(activity.called_at.unwrap_or(self.called_at));
        let now = Instant::now();
        if now < self.paused_until || now - self.called_at > KEPT_OPEN_FOR {
            return sleep(INTERVAL).await;
        }
        if let Some(due) = activity.answered_at.map(|at| at + INTERVAL).filter(|due| now < *due) {
            return sleep_until(due).await;
        }

        let pause = match timeout(CONNECT_TIMEOUT, self.send(endpoint)).await {
            Ok(Some(Reception::Welcome)) => {
                self.pause_after_failure = INTERVAL;
                return sleep(INTERVAL).await;
            }
            Ok(Some(Reception::Refused)) => PAUSE_AFTER_REFUSAL,
            Ok(None) | Err(_) => {
                self.pause_after_failure =
                    (2 * self.pause_after_failure).min(LONGEST_PAUSE_AFTER_FAILURE);
                self.pause_after_failure
            }
        };
        self.paused_until = Instant::now() + pause;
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
