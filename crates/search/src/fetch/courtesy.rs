//! What is remembered in order to spare publishers: missing paths, and requests to stay away.

use std::time::{Duration, SystemTime};

use agent_locus_core::{Digest, Timestamp};
use hashlink::LruCache;
use http::header::{DATE, RETRY_AFTER};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use url::{Origin, Url};

use super::Failure;

pub(super) const NOT_FOUND_FOR: Duration = Duration::from_secs(3600);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const MAX_MISSING: usize = 16_384;
const MAX_PAUSES: usize = 1024;

pub(crate) struct Courtesy {
    /// By digest, since a URL may be long and its query secret.
    missing: Mutex<LruCache<Digest, Span>>,
    pauses: Mutex<LruCache<Origin, (Span, StatusCode)>>,
}

#[derive(Clone, Copy)]
struct Span {
    start: Timestamp,
    length: Duration,
}

impl Span {
    /// A clock that has been set back cannot make it last for ever.
    fn left(self, now: Timestamp) -> Option<Duration> {
        let left = (self.start + self.length).since(now).min(self.length);
        (!left.is_zero() && self.start.since(now) < self.length).then_some(left)
    }
}

impl Default for Courtesy {
    fn default() -> Self {
        Self {
            missing: Mutex::new(LruCache::new(MAX_MISSING)),
            pauses: Mutex::new(LruCache::new(MAX_PAUSES)),
        }
    }
}

impl Courtesy {
    /// How much longer `url` counts as missing.
    pub(super) fn missing_for(&self, url: &Url, now: Timestamp) -> Option<Duration> {
        self.missing.lock().get(&Digest::of([url.as_str()]))?.left(now)
    }

    /// Fails while the origin of `url` has asked to be left alone.
    pub(crate) fn check_pause(&self, url: &Url, now: Timestamp) -> Result<(), Failure> {
        let pause = self.pauses.lock().get(&url.origin()).copied();
        let Some((span, status)) = pause.filter(|(span, _)| span.left(now).is_some()) else {
            return Ok(());
        };
        let until = span.start + span.length;
        Err(Failure::status(
            status,
            &format!(" with a Retry-After, so it is not asked until {until}"),
        ))
    }

    /// Takes note of what `url` has answered.
    pub(crate) fn hear(&self, url: &Url, status: StatusCode, headers: &HeaderMap, now: Timestamp) {
        let key = Digest::of([url.as_str()]);
        match (status.as_u16(), retry_after(headers, now)) {
            (404 | 410, _) => {
                self.missing.lock().insert(key, Span { start: now, length: NOT_FOUND_FOR });
            }
            (429 | 503, Some(wait)) => {
                let span = Span { start: now, length: wait.min(LONGEST_PAUSE) };
                self.pauses.lock().insert(url.origin(), (span, status));
            }
            _ => drop(self.missing.lock().remove(&key)),
        }
    }
}

/// A date is measured against the server's own, in case its clock is wrong.
pub fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    match text(RETRY_AFTER)?.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => {
            date(RETRY_AFTER)?.duration_since(date(DATE).unwrap_or(SystemTime::from(now))).ok()
        }
    }
}
