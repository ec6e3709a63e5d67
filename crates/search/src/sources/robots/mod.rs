//! `robots.txt`, by RFC 9309: fetched once for an origin, for every source that guesses or crawls.

mod rules;

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::Timestamp;
use hashlink::LruCache;
use parking_lot::Mutex;
pub(crate) use rules::RobotRules;
use url::{Origin, Url};

use crate::fetch::{Failure, Fetched, Rules};
use crate::transport::{internal, off_thread};
use crate::walk::Walk;

const FETCH: Rules = Rules {
    max_bytes: 1 << 20,
    max_redirects: 5,
    accept: "text/plain, */*",
    unstated_ttl: MAX_AGE,
    ..Rules::DOCUMENT
};
const MAX_AGE: Duration = Duration::from_secs(24 * 3600);
const UNAVAILABLE_FOR: Duration = Duration::from_secs(3600);
const MAX_ORIGINS: usize = 1024;
const MAX_BYTES_KEPT: usize = 4 << 20;

pub(super) struct Robots(Mutex<LruCache<Origin, Kept>>);

#[derive(Clone)]
struct Kept {
    rules: Arc<RobotRules>,
    bytes: usize,
    fetched_at: Timestamp,
    ttl: Duration,
}

impl Default for Robots {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_ORIGINS)))
    }
}

impl Robots {
    /// The rules for the origin of `url`, and how long they hold. A failure disallows everything.
    pub(super) async fn of(
        &self,
        walk: &Walk<'_>,
        url: &Url,
    ) -> Result<(Arc<RobotRules>, Duration), Failure> {
        let known = self.0.lock().get(&url.origin()).cloned();
        let time_left =
            |kept: &Kept| kept.ttl.saturating_sub(walk.request.now.since(kept.fetched_at));
        let kept = match known {
            Some(known) if !walk.request.forced && !time_left(&known).is_zero() => known,
            _ => match fetch(walk, url).await {
                Ok(fetched) => self.keep(url.origin(), fetched),
                // While the file cannot be reached, an old copy may stand in for it.
                Err(failure) => known.ok_or(failure)?,
            },
        };
        Ok((kept.rules.clone(), time_left(&kept)))
    }

    fn keep(&self, origin: Origin, fetched: Kept) -> Kept {
        let mut origins = self.0.lock();
        origins.insert(origin, fetched.clone());
        let mut bytes: usize = origins.iter().map(|(_, kept)| kept.bytes).sum();
        while bytes > MAX_BYTES_KEPT
            && let Some((_, oldest)) = origins.remove_lru()
        {
            bytes -= oldest.bytes;
        }
        fetched
    }
}

async fn fetch(walk: &Walk<'_>, site: &Url) -> Result<Kept, Failure> {
    let url = site.join("/robots.txt").map_err(internal)?;
    let (rules, bytes, ttl) = match walk.fetch(&url, FETCH).await {
        Ok(Fetched::Found(page)) => {
            let (bytes, ttl) = (page.body.len(), page.freshness.ttl.min(MAX_AGE));
            (off_thread(move || Ok(RobotRules::read(&page.body, &url))).await?, bytes, ttl)
        }
        Ok(Fetched::Absent(ttl)) => (RobotRules::default(), 0, ttl),
        Err(failure)
            if failure.is_rejection() || failure.status.is_some_and(|it| it.is_redirection()) =>
        {
            (RobotRules::default(), 0, UNAVAILABLE_FOR)
        }
        Err(failure) => return Err(failure),
    };
    Ok(Kept { rules: Arc::new(rules), bytes, fetched_at: walk.request.now, ttl })
}
