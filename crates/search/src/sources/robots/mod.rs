//! `robots.txt`, by RFC 9309: fetched once for an origin, for every source that guesses or crawls.

mod cache;
mod rules;

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind, without_secrets};
use agent_locus_net::fetch::{FetchOptions, Fetched};
use agent_locus_net::http::Failure;
use agent_locus_net::walk::Walk;
use agent_locus_net::{internal, off_thread};
use cache::{CachedFile, FileCache};
use parking_lot::Mutex;
pub(crate) use rules::RobotRules;
use url::Url;

use super::catalog::listing_builder::Miss;
use crate::sources::common::json::decode;

const FETCH: FetchOptions = FetchOptions {
    max_bytes: 1 << 20,
    max_redirects: 5,
    accept: "text/plain, */*",
    unstated_ttl: MAX_AGE,
    is_web_page: false,
    ..FetchOptions::DOCUMENT
};
const MAX_AGE: Duration = Duration::from_secs(24 * 3600);
const UNAVAILABLE_FOR: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct Robots(Mutex<FileCache>);

/// A site's `robots.txt`, or the rules that stand in for it.
#[derive(Clone)]
pub(super) struct RobotsFile {
    pub(super) url: Url,
    pub(super) rules: Arc<RobotRules>,
    /// How long the rules hold.
    pub(super) ttl: Duration,
    /// What was served instead, if there is no such file.
    pub(super) miss: Option<Miss>,
}

impl Robots {
    /// The file for the origin of `site`. A failure disallows everything.
    pub(super) async fn of(&self, walk: &Walk<'_>, site: &Url) -> Result<RobotsFile, Failure> {
        let url = site.join("/robots.txt").map_err(internal)?;
        let known = self.0.lock().get(&url.origin());
        let time_left = |cached: &CachedFile| {
            cached.file.ttl.saturating_sub(walk.request.now.since(cached.fetched_at))
        };
        let is_in_doubt = known.as_ref().is_some_and(|cached| cached.file.miss.is_some())
            && (walk.request.rechecks_not_found || walk.had_document(&url).await);
        let must_fetch = walk.request.forced || is_in_doubt;
        let cached = match known {
            Some(known) if !must_fetch && !time_left(&known).is_zero() => known,
            _ => match fetch(walk, url).await {
                Ok(fetched) => {
                    self.0.lock().insert(site.origin(), fetched.clone());
                    fetched
                }
                // While the file cannot be reached, an old copy may stand in for it.
                Err(failure) => known.ok_or(failure)?,
            },
        };
        Ok(RobotsFile { ttl: time_left(&cached), ..cached.file })
    }
}

async fn fetch(walk: &Walk<'_>, url: Url) -> Result<CachedFile, Failure> {
    let mut file = RobotsFile { url, rules: Arc::default(), ttl: UNAVAILABLE_FOR, miss: None };
    let mut bytes = 0;
    match walk.fetch(&file.url, FETCH).await {
        Ok(Fetched::Found(page)) => {
            file.ttl = page.freshness.ttl.min(MAX_AGE);
            bytes = page.body.len();
            let base = file.url.clone();
            let read = move || {
                let is_page = decode(&page.body).trim_start().starts_with(['<', '{']);
                Ok((RobotRules::read(&page.body, &base), is_page))
            };
            let (rules, is_page) = off_thread(read).await?;
            if is_page {
                let problem = Problem::new(ProblemKind::NotAnAgent, "it is HTML or JSON");
                let problem = problem.about(without_secrets(file.url.as_str()));
                file.miss = Some(Miss::Unrecognised(problem));
            }
            file.rules = Arc::new(rules);
        }
        Ok(Fetched::Absent(absence)) => {
            file.ttl = absence.ttl;
            file.miss = Some(Miss::Absent(absence));
        }
        Err(failure)
            if failure.is_rejection() || failure.status.is_some_and(|it| it.is_redirection()) =>
        {
            file.miss = Some(Miss::Unrecognised(failure.problem));
        }
        Err(failure) => return Err(failure),
    }
    Ok(CachedFile { file, bytes, fetched_at: walk.request.now })
}
