//! When to look beneath a URL that serves no document, and what becomes of its own result.

use agent_locus_core::ProblemKind;
use http::StatusCode;
use url::Url;

use super::Format;
use super::content::Wanted;
use super::locate::{self, Located};
use crate::fetch::Failure;
use crate::sources::NOTHING_TO_SAY_FOR;
use crate::sources::address::{is_a_leaf, promises_a_document, suggests_mcp};
use crate::walk::Walk;

/// What `url` serves, and how to go on from there.
pub(in crate::sources) enum Further {
    No(Located),
    /// The URL is a site or an endpoint, and has done nothing wrong by serving no document.
    Instead,
    /// What the URL gave stands, unless there is a document beneath it.
    AsWell(Located),
}

pub(in crate::sources) async fn from(walk: &Walk<'_>, url: &Url, wanted: Wanted) -> Further {
    let (here, is_given) = (locate::at(walk, url, wanted).await, wanted.is_at_a_given_url());
    match &here {
        _ if is_a_leaf(url) => Further::No(here),
        // Whether it is a locked MCP server is for the handshake to say.
        Located::Failed(Failure { status: Some(StatusCode::UNAUTHORIZED), .. })
            if is_given && suggests_mcp(url) =>
        {
            match wanted.only {
                Some(Format::Mcp) => Further::Instead,
                _ => Further::No(Located::Sibling(NOTHING_TO_SAY_FOR)),
            }
        }
        // It is locked or broken, so there may yet be a document here.
        Located::Failed(it) if it.wants_credentials() || spares_other_paths(it) => {
            Further::AsWell(here)
        }
        // An endpoint that takes only POST.
        Located::Failed(failure) if failure.is_rejection() => Further::Instead,
        Located::Other(problem)
            if problem.kind == ProblemKind::NotAnAgent && is_given && !promises_a_document(url) =>
        {
            Further::Instead
        }
        Located::Nothing(_) | Located::Other(_) => Further::AsWell(here),
        _ => Further::No(here),
    }
}

/// Whether the fault may be that of one page: it crashes, or redirects to where we cannot go.
fn spares_other_paths(failure: &Failure) -> bool {
    let of_the_page =
        |status: StatusCode| status.is_redirection() || matches!(status.as_u16(), 500 | 501);
    failure.status.is_some_and(of_the_page) || failure.problem.kind == ProblemKind::Forbidden
}

/// The document that `url` serves; if it serves none of any kind, what `beneath` finds.
pub(super) async fn at_or_else(
    walk: &Walk<'_>,
    url: &Url,
    wanted: Wanted,
    beneath: impl Future<Output = Located>,
) -> Located {
    match from(walk, url, wanted).await {
        Further::No(here) => here,
        Further::Instead => beneath.await,
        Further::AsWell(here) => match beneath.await {
            found @ Located::Agents(..) => found,
            other => here.or(other),
        },
    }
}
