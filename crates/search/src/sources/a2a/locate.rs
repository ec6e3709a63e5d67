//! Finding the card at, or beneath, a URL.

use std::time::Duration;

use agent_locus_core::{Freshness, Problem, ProblemKind, without_secrets};
use futures_util::FutureExt;
use url::Url;

use super::card;
use crate::fetch::{Failure, Fetched, Rules};
use crate::memo::beside;
use crate::sources::{Inspection, json};
use crate::walk::Walk;

pub(in crate::sources) const CARD_PATH: &str = "/.well-known/agent-card.json";
const OLD_CARD_PATH: &str = "/.well-known/agent.json";

#[derive(Clone)]
pub(in crate::sources) enum Located {
    Cards(Inspection, Freshness),
    Nothing(Duration),
    /// What is served there is no card, or a broken one.
    Other(Problem),
    /// There is no telling.
    Failed(Failure),
}

impl Located {
    fn calls_for_another_look(&self) -> bool {
        matches!(self, Self::Nothing(_) | Self::Other(_))
    }

    /// The more telling of this miss and what a later place gave.
    fn or(self, later: Self) -> Self {
        match (self, later) {
            (Self::Nothing(first), Self::Nothing(second)) => Self::Nothing(first.min(second)),
            (_, cards @ Self::Cards(..)) => cards,
            (failed @ Self::Failed(_), _) | (_, failed @ Self::Failed(_)) => failed,
            (_, Self::Other(broken)) if broken.kind == ProblemKind::Malformed => {
                Self::Other(broken)
            }
            (Self::Nothing(_), other) | (other, _) => other,
        }
    }
}

/// The card that `url` serves; failing that, the one at a well-known path beneath it.
pub(in crate::sources) async fn at_or_beneath(walk: &Walk<'_>, url: &Url) -> Located {
    let here = at(walk, url).await;
    match &here {
        // It is locked, so there may yet be a card here.
        Located::Failed(failure) if failure.wants_credentials() => {
            here.or(beneath(walk, url).await)
        }
        // An endpoint that takes only POST.
        Located::Failed(failure) if failure.is_rejection() => beneath(walk, url).await,
        _ if here.calls_for_another_look() && !url.path().contains("/.well-known/") => {
            here.or(beneath(walk, url).await)
        }
        _ => here,
    }
}

/// The card at the current well-known path beneath `base`, or else at the old one.
pub(super) async fn beneath(walk: &Walk<'_>, base: &Url) -> Located {
    let [new_url, old_url] = [CARD_PATH, OLD_CARD_PATH].map(|path| {
        let mut url = base.clone();
        url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
        url
    });
    let old = at(walk, &old_url).shared();
    // Asking for both saves a round trip, but not where the card is known to be at the new path.
    let new = match walk.previous(&new_url) {
        Some(_) => at(walk, &new_url).await,
        None => beside(at(walk, &new_url), old.clone()).await,
    };
    if new.calls_for_another_look() { new.or(old.await) } else { new }
}

async fn at(walk: &Walk<'_>, url: &Url) -> Located {
    let page = match walk.fetch(url, Rules::DOCUMENT).await {
        Ok(Fetched::Found(page)) => page,
        Ok(Fetched::Absent(ttl)) => return Located::Nothing(ttl),
        Err(failure) => return Located::Failed(failure),
    };
    match json::parse(&page.body).and_then(|json| card::read_all(&json, Some(&page.base))) {
        Ok(mut cards) => {
            for agent in &mut cards.agents {
                agent.document = Some(page.document.clone());
            }
            Located::Cards(cards, page.freshness)
        }
        Err(problem) => Located::Other(problem.about(without_secrets(url.as_str()))),
    }
}
