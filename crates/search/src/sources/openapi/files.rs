//! Fetching the other files of a description that is split into several.

use std::collections::HashSet;
use std::time::Duration;

use agent_locus_core::{Freshness, Problem, ProblemKind};
use agent_locus_net::fetch::{Fetched, Page};
use agent_locus_net::parse::offload;
use agent_locus_net::walk::Walk;
use futures_util::future::join_all;
use url::Url;

use super::outline::{Outline, other_origin};
use super::reference::Reference;
use crate::sources::Inspection;
use crate::sources::common::json;
use crate::sources::documents::ANY_DOCUMENT;

/// Some publishers have a file for each operation.
const MAX_FILES: usize = 2000;

/// A description, with all the files that could be read.
pub(in crate::sources) struct Completed {
    pub(in crate::sources) found: Inspection,
    /// How long the other files stay fresh.
    pub(in crate::sources) freshness: Freshness,
}

pub(in crate::sources) async fn complete(
    walk: &Walk<'_>,
    mut outline: Outline,
) -> Result<Completed, Problem> {
    let budget = outline.budget.clone();
    let mut freshness = Freshness::ttl(Duration::MAX);
    let mut asked_for = HashSet::new();
    let mut held = 0;
    while outline.needs_files() {
        // The outline stays in memory for as long as its files take to arrive.
        walk.hold(budget.spent() - held).await?;
        held = budget.spent();

        let mut wanted = Vec::new();
        for (url, references) in outline.take_waiting() {
            if asked_for.len() < MAX_FILES || asked_for.contains(&url) {
                asked_for.insert(url.clone());
                wanted.push((url, references));
            } else {
                let message = format!("only {MAX_FILES} files of a description are read");
                outline.give_up(&references, &Problem::new(ProblemKind::TooLarge, message));
            }
        }
        let pages = join_all(wanted.iter().map(|(url, _)| fetch(walk, url))).await;

        let mut files: Vec<(Box<Page>, Vec<Reference>)> = Vec::new();
        for ((_, references), page) in wanted.into_iter().zip(pages) {
            match page {
                Ok(page) if outline.is_on_own_origin(&page.base) => {
                    freshness = freshness.and(page.freshness);
                    files.push((page, references));
                }
                Ok(_) => outline.give_up(&references, &other_origin()),
                Err(problem) => outline.give_up(&references, &problem),
            }
        }
        let size = files.iter().map(|(page, _)| page.body.len()).sum();
        outline = offload::run(walk, size, budget.clone(), move || {
            for (page, references) in files {
                outline.follow(&json::decode(&page.body), Some(&page.base), references)?;
            }
            Ok(outline)
        })
        .await?;
    }
    // The servers that are left would pass for a move, and the first of them may be a sandbox.
    if let Some(problem) = outline.unread_servers.take() {
        return Err(Problem::new(ProblemKind::Missing, problem.message));
    }
    offload::run(walk, budget.spent(), budget, move || {
        Ok(Completed { found: outline.finish()?, freshness })
    })
    .await
}

/// It ends before the walk does, which leaves time to report the operations that did arrive.
async fn fetch(walk: &Walk<'_>, url: &Url) -> Result<Box<Page>, Problem> {
    let fetched = walk.before_deadline(walk.fetch(url, ANY_DOCUMENT)).await?;
    match fetched.map_err(|failure| failure.problem)? {
        Fetched::Found(page) => Ok(page),
        Fetched::Absent(_) => Err(Problem::new(ProblemKind::Missing, "the file is not there")),
    }
}
