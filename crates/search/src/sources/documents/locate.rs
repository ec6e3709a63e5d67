//! Finding the document at a URL, or at the first of several.

use std::time::Duration;

use agent_locus_core::{Freshness, Problem, ProblemKind, without_secrets};
use agent_locus_net::fetch::{Absence, Fetched, Page};
use agent_locus_net::http::Failure;
use agent_locus_net::parse::budget::Budget;
use agent_locus_net::parse::offload;
use agent_locus_net::task::with_background;
use agent_locus_net::walk::Walk;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::join_all;
use url::Url;

use super::content::{self, Content, Parsed, Wanted};
use super::{ANY_DOCUMENT, Format};
use crate::sources::a2a::signature::{Checked, Publisher};
use crate::sources::catalog::manifest::Manifest;
use crate::sources::{Inspection, openapi};

#[derive(Clone)]
pub(in crate::sources) enum Located {
    Agents(Inspection, Freshness),
    Catalog(Manifest, Freshness),
    Nothing(Absence),
    /// A document that another source reads.
    Sibling(Duration),
    /// What is served there is no document of ours, or a broken one.
    Other(Problem),
    /// There is no telling.
    Failed(Failure),
}

impl Located {
    fn is_miss(&self) -> bool {
        match self {
            Self::Agents(..) => self.is_empty_card(),
            Self::Catalog(..) => false,
            Self::Nothing(_) | Self::Sibling(_) | Self::Other(_) => true,
            Self::Failed(failure) => failure.is_rejection(),
        }
    }

    /// Whether it is a card that names no endpoint, as that of a locally installed server does.
    fn is_empty_card(&self) -> bool {
        let Self::Agents(found, _) = self else { return false };
        !found.is_partial() && found.agents.iter().all(|agent| agent.endpoints.is_empty())
    }

    /// This, unless it is a miss and what a later place gave is more telling.
    pub(in crate::sources) fn or(self, later: Self) -> Self {
        use Located::{Agents, Catalog, Failed, Nothing, Other, Sibling};
        match (self, later) {
            (first, _) if !first.is_miss() => first,
            (Nothing(first), Nothing(second)) => Nothing(first.and(second)),
            (Nothing(absence), Sibling(ttl)) | (Sibling(ttl), Nothing(absence)) => {
                Nothing(absence.and(Absence::not_for_us(ttl)))
            }
            (Sibling(first), Sibling(second)) => Nothing(Absence::not_for_us(first.min(second))),
            (_, found @ (Agents(..) | Catalog(..))) if !found.is_miss() => found,
            // The place where the document stood says more than one that never had any.
            (Nothing(absence), other) | (other, Nothing(absence))
                if absence.had_document && other.is_miss() =>
            {
                Nothing(absence)
            }
            (Agents(..), Other(broken)) if broken.kind != ProblemKind::NotAnAgent => Other(broken),
            (empty @ Agents(..), other) | (other, empty @ Agents(..)) if other.is_miss() => empty,
            (failed @ Failed(_), _) | (_, failed @ Failed(_)) => failed,
            (_, Other(broken)) if broken.kind != ProblemKind::NotAnAgent => Other(broken),
            (Nothing(_) | Sibling(_), other) | (other, _) => other,
        }
    }
}

/// Each of `paths` beneath `base`, with its query string.
pub(in crate::sources) fn beneath(base: &Url, paths: &[&str]) -> Vec<Url> {
    let extend = |path| {
        let mut url = base.clone();
        url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
        url
    };
    paths.iter().map(extend).collect()
}

/// The document at the first of `urls` that has one.
pub(in crate::sources) async fn first_of(walk: &Walk<'_>, urls: &[Url], format: Format) -> Located {
    let Some((first, rest)) = urls.split_first() else {
        return Located::Nothing(Absence::not_for_us(Duration::MAX));
    };
    let wanted = Wanted::exactly(format);
    let rest = async { join_all(rest.iter().map(|url| at(walk, url, wanted))).await }.shared();
    // Asking for all saves a round trip, but not where the document is known to be at the first.
    let first = match walk.previous(first) {
        Some(_) => at(walk, first, wanted).await,
        None => with_background(at(walk, first, wanted), rest.clone()).await,
    };
    if !first.is_miss() {
        return first;
    }
    let rest = rest.await;
    // An empty card says nothing about the agents that a later place has listed before.
    let stood_later = urls[1..].iter().zip(&rest).find(|(url, _)| walk.previous(url).is_some());
    let first = match stood_later {
        // The problem then names the place where the document stood.
        Some((_, page @ Located::Other(_))) => page.clone(),
        Some(_) if first.is_empty_card() => Located::Nothing(Absence::not_for_us(Duration::MAX)),
        _ => first,
    };
    rest.into_iter().fold(first, Located::or)
}

pub(in crate::sources) async fn at(walk: &Walk<'_>, url: &Url, wanted: Wanted) -> Located {
    let rules = wanted.announced.map_or(ANY_DOCUMENT, Format::rules);
    let fetched = walk.fetch(url, rules).await;
    let is_unchanged = matches!(&fetched, Ok(Fetched::Found(page)) if page.is_unchanged);
    match read(walk, url, wanted, fetched).await {
        (_, Checked { has_rejections: true, .. }) if is_unchanged => {
            let fetched = walk.fetch_uncached(url, rules).await;
            Box::pin(read(walk, url, wanted, fetched)).await.0
        }
        (located, _) => located,
    }
}

async fn read(
    walk: &Walk<'_>,
    url: &Url,
    wanted: Wanted,
    fetched: Result<Fetched, Failure>,
) -> (Located, Checked) {
    let without_cards = |located| (located, Checked::NOTHING);
    let Page { document, body, base, freshness, .. } = match fetched {
        Ok(Fetched::Found(page)) => *page,
        Ok(Fetched::Absent(absence)) => return without_cards(Located::Nothing(absence)),
        Err(failure) => return without_cards(Located::Failed(failure)),
    };
    let (mut content, of_parts) = match parse(walk, body, base, wanted).await {
        Ok(Some(parsed)) => parsed,
        Ok(None) => return without_cards(Located::Sibling(freshness.ttl)),
        Err(problem) => {
            let problem = problem.about(without_secrets(url.as_str()));
            return without_cards(match problem.kind {
                ProblemKind::Timeout => Located::Failed(problem.into()),
                _ => Located::Other(problem),
            });
        }
    };
    let checked = verify(walk, &mut content).await;
    for agent in content.inline_mut().into_iter().flat_map(|found| &mut found.agents) {
        agent.document = Some(document.clone());
    }
    let freshness = freshness.and(of_parts).and(checked.freshness);
    let located = match content {
        Content::Agents(found, ttl) => Located::Agents(found, freshness.and(Freshness::ttl(ttl))),
        Content::Catalog(manifest) => Located::Catalog(manifest, freshness),
    };
    (located, checked)
}

/// What `body` declares, with the freshness of any other files that are part of it.
pub(crate) async fn parse(
    walk: &Walk<'_>,
    body: Bytes,
    base: Url,
    wanted: Wanted,
) -> Result<Option<(Content, Freshness)>, Problem> {
    let read = move |body: &[u8], budget: &Budget| content::read(body, Some(&base), wanted, budget);
    let (mut content, freshness) = match offload::parse(walk, body, read).await? {
        None => return Ok(None),
        Some(Parsed::Whole(content)) => (*content, Freshness::ttl(Duration::MAX)),
        Some(Parsed::Split(outline)) => {
            let completed = openapi::files::complete(walk, *outline).boxed().await?;
            (Content::Agents(completed.found, Duration::MAX), completed.freshness)
        }
    };
    // References, aliases and relative URLs can make the agents larger than their document.
    walk.hold(content.inline_mut().iter().map(|found| found.size()).sum()).await?;
    Ok(Some((content, freshness)))
}

async fn verify(walk: &Walk<'_>, content: &mut Content) -> Checked {
    let mut signed = content.inline_mut();
    signed.retain(|found| found.has_signatures());
    if signed.is_empty() {
        return Checked::NOTHING;
    }
    let home = Publisher::of(&walk.request.target);
    let checks: Vec<_> = signed.into_iter().map(|found| found.verify(walk, &home)).collect();
    join_all(checks).await.into_iter().fold(Checked::NOTHING, Checked::and)
}
