//! Finding the document at a URL, or at the first of several.

use std::time::Duration;

use agent_locus_core::{Document, Freshness, Problem, ProblemKind, without_secrets};
use futures_util::FutureExt;
use futures_util::future::join_all;
use url::Url;

use super::content::{self, Content, Wanted};
use super::{ANY_DOCUMENT, Format};
use crate::fetch::{Failure, Fetched, Page};
use crate::memo::beside;
use crate::sources::catalog::manifest::Manifest;
use crate::sources::{Inspection, offload};
use crate::walk::Walk;

#[derive(Clone)]
pub(in crate::sources) enum Located {
    Agents(Inspection, Freshness),
    Catalog(Manifest, Freshness),
    Nothing(Duration),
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
            Self::Agents(..) | Self::Catalog(..) => false,
            Self::Nothing(_) | Self::Sibling(_) | Self::Other(_) => true,
            Self::Failed(failure) => failure.is_rejection(),
        }
    }

    /// This, unless it is a miss and what a later place gave is more telling.
    pub(in crate::sources) fn or(self, later: Self) -> Self {
        use Located::{Agents, Catalog, Failed, Nothing, Other, Sibling};
        match (self, later) {
            (first, _) if !first.is_miss() => first,
            (Nothing(first) | Sibling(first), Nothing(second) | Sibling(second)) => {
                Nothing(first.min(second))
            }
            (_, found @ (Agents(..) | Catalog(..))) => found,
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
    let Some((first, rest)) = urls.split_first() else { return Located::Nothing(Duration::MAX) };
    let wanted = Wanted::exactly(format);
    let rest = async { join_all(rest.iter().map(|url| at(walk, url, wanted))).await }.shared();
    // Asking for all saves a round trip, but not where the document is known to be at the first.
    let first = match walk.previous(first) {
        Some(_) => at(walk, first, wanted).await,
        None => beside(at(walk, first, wanted), rest.clone()).await,
    };
    if first.is_miss() { rest.await.into_iter().fold(first, Located::or) } else { first }
}

pub(in crate::sources) async fn at(walk: &Walk<'_>, url: &Url, wanted: Wanted) -> Located {
    let page = match walk.fetch(url, wanted.announced.map_or(ANY_DOCUMENT, Format::rules)).await {
        Ok(Fetched::Found(page)) => page,
        Ok(Fetched::Absent(ttl)) => return Located::Nothing(ttl),
        Err(failure) => return Located::Failed(failure),
    };
    let Page { document, body, base, freshness, .. } = *page;
    match offload::parse(body, move |body| content::read(body, Some(&base), wanted)).await {
        Ok(Some(Content::Agents(mut found, lifetime))) => {
            attach(&document, &mut found);
            Located::Agents(found, freshness.and(Freshness::ttl(lifetime)))
        }
        Ok(Some(Content::Catalog(mut manifest))) => {
            manifest.inline_mut().for_each(|found| attach(&document, found));
            Located::Catalog(manifest, freshness)
        }
        Ok(None) => Located::Sibling(freshness.ttl),
        Err(problem) => Located::Other(problem.about(without_secrets(url.as_str()))),
    }
}

fn attach(document: &Document, found: &mut Inspection) {
    for agent in &mut found.agents {
        agent.document = Some(document.clone());
    }
}
