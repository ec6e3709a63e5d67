//! One page of a search. Nothing is kept between pages: each searches again, and skips those before it.

use std::borrow::Cow;

use agent_locus::{Error, Hits, Locus, Problem, Query};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::Federation;
use super::entry::Entry;
use super::filter::Filter;
use crate::api::call::refusal;
use crate::response::{Refusal, RefusalKind};

/// The same for most pages of a search, so that they are cut from the same ranking.
const FIRST_LIMIT: usize = 256;
/// The most hits that are ranked and filtered for one page.
const LAST_LIMIT: usize = FIRST_LIMIT << 9;
const MAX_TOKEN_DIGITS: usize = 6;
const MAX_PROBLEMS_SHOWN: usize = 3;

pub(super) struct PageRequest {
    pub(super) locus: Locus,
    pub(super) origin: String,
    pub(super) query: Query,
    pub(super) federation: Federation,
    pub(super) filter: Filter,
    pub(super) offset: usize,
    pub(super) size: usize,
}

pub(super) struct Page {
    pub(super) results: Vec<SearchResult>,
    pub(super) next: Option<PageToken>,
    /// How many entries all the pages have, if that is known.
    pub(super) total: Option<usize>,
}

/// An entry that matches a search.
#[derive(Serialize, JsonSchema)]
pub(super) struct SearchResult {
    #[serde(flatten)]
    pub(super) entry: Entry,
    /// Its relevance, as a percentage of the best entry's. It says nothing of trust.
    #[schemars(range(max = 100))]
    score: u8,
    /// This registry.
    source: String,
}

impl PageRequest {
    /// The library ranks before ARD's filter applies, so it is asked for more until the page is full.
    pub(super) async fn run(&self) -> Result<Page, Refusal> {
        let mut limit = FIRST_LIMIT;
        loop {
            let may_ask = |registry: &_| self.federation.may_ask(registry);
            let found = match self.locus.search_as_registry(&self.query, limit, may_ask).await {
                Ok(found) => found,
                Err(Error::Inconclusive(nothing)) => return Err(inconclusive(&nothing.problems)),
                Err(error) => return Err(refusal(error)),
            };
            let page = self.page_of(&found);
            let may_have_more = found.hits.len() == limit;
            if page.next.is_some() {
                return Ok(page);
            }
            if !may_have_more {
                // ARD cannot mark an answer as partial, and an empty one would pass for "none".
                let is_unknown = self.offset == 0 && page.results.is_empty() && !found.conclusive;
                return if is_unknown { Err(inconclusive(&found.problems)) } else { Ok(page) };
            }
            if limit == LAST_LIMIT {
                let detail = format!("more than {LAST_LIMIT} entries match the text; narrow it");
                return Err(Refusal::new(RefusalKind::BadRequest, detail));
            }
            limit *= 8;
        }
    }

    fn page_of(&self, found: &Hits) -> Page {
        // Making an entry costs more than ranking it, and most filters are by type.
        let hits = found.hits.iter().filter(|hit| self.filter.passes_type_of(hit));
        let entries = hits.map(|hit| (hit, Entry::of(hit, &self.locus, &self.origin)));
        let mut matches = entries.filter(|(_, entry)| self.filter.passes(entry)).peekable();
        let best = matches.peek().map_or(0.0, |(hit, _)| hit.score);
        let skipped = matches.by_ref().take(self.offset).count();
        let results = matches.by_ref().take(self.size).map(|(hit, entry)| SearchResult {
            entry,
            score: if best > 0.0 { (hit.score / best * 100.0).round() as u8 } else { 100 },
            source: format!("{}/", self.origin),
        });
        let results: Vec<_> = results.collect();
        let next = matches.next().map(|_| PageToken(self.offset + self.size));
        let total = (next.is_none() && found.conclusive).then_some(skipped + results.len());
        Page { results, next, total }
    }
}

fn inconclusive(problems: &[Problem]) -> Refusal {
    let mut detail = "nothing was found, but a failure may be hiding a match".to_owned();
    for problem in problems.iter().take(MAX_PROBLEMS_SHOWN) {
        detail = format!("{detail}; {problem}");
    }
    Refusal::new(RefusalKind::Unavailable, detail)
}

/// How many entries come before a page.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct PageToken(usize);

impl PageToken {
    pub(super) fn offset(self) -> usize {
        self.0
    }
}

impl From<PageToken> for String {
    fn from(token: PageToken) -> Self {
        format!("p{}", token.0)
    }
}

impl TryFrom<String> for PageToken {
    type Error = &'static str;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        // Clients that are generated from protobuf ask for the first page with an empty token.
        if written.is_empty() {
            return Ok(Self(0));
        }
        let digits = written.strip_prefix('p').filter(|digits| {
            digits.len() <= MAX_TOKEN_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit())
        });
        digits.and_then(|it| it.parse().ok()).map(Self).ok_or("this registry did not issue it")
    }
}

impl JsonSchema for PageToken {
    fn schema_name() -> Cow<'static, str> {
        "PageToken".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "pattern": format!("^(p[0-9]{{1,{MAX_TOKEN_DIGITS}}})?$") })
    }
}
