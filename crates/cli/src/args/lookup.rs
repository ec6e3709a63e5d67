//! What `discover`, `resolve` and `search` are asked.

use std::path::PathBuf;
use std::time::Duration;

use agent_locus::{Query, Target};
use clap::Args;

use super::Filters;

#[derive(Args)]
pub(crate) struct Lookup {
    /// Domains, URLs or configured agents' ids. A URL's own origin is allowed, for that target
    #[arg(value_name = "TARGET", required_unless_present_any = ["from", "capability", "text"])]
    pub(crate) targets: Vec<String>,
    /// Read targets from a file of up to 16 MiB, one to a line; - is standard input
    #[arg(long, value_name = "FILE")]
    pub(crate) from: Option<PathBuf>,
    /// Send the filters with DNS queries, where every hop can read them [env: LOCUS_SEND_HINTS]
    #[arg(long)]
    pub(crate) send_hints: bool,
    /// Shake hands with MCP servers, for their tools, resources and prompts
    #[arg(long)]
    probe: bool,
    /// Search for the same filters if a target has no match (resolve only)
    #[arg(long)]
    pub(crate) or_search: bool,
    /// Add each agent's document as it was received
    #[arg(long)]
    pub(crate) raw: bool,
    #[command(flatten)]
    pub(crate) request: Request,
}

#[derive(Args)]
pub(crate) struct Search {
    /// What the agent should do, in words
    #[arg(value_name = "TEXT", conflicts_with = "text")]
    words: Vec<String>,
    /// Show at most this many
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    pub(crate) limit: usize,
    #[command(flatten)]
    pub(crate) request: Request,
}

#[derive(Args)]
pub(crate) struct Request {
    /// Accept nothing checked longer ago; 0 asks again
    #[arg(long, value_name = "SECONDS")]
    max_age: Option<u32>,
    /// Answer with what is known after this long, counted once for all targets
    #[arg(long, value_name = "MS")]
    deadline_ms: Option<u32>,
    /// Show each probe and choice on standard error
    #[arg(long)]
    pub(crate) explain: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Lookup {
    pub(crate) fn query(&self, target: Target) -> Query {
        let query = self.request.query(target);
        let query = if self.probe { query.also("mcp-probe") } else { query };
        if self.or_search { query.or_anywhere() } else { query }
    }
}

impl Search {
    pub(crate) fn query(&self) -> Query {
        let query = self.request.query(Target::Anywhere);
        if self.words.is_empty() { query } else { query.text(&self.words.join(" ")) }
    }
}

impl Request {
    fn query(&self, target: Target) -> Query {
        let max_age = self.max_age.map(|seconds| Duration::from_secs(seconds.into()));
        let query = max_age.into_iter().fold(self.filters.query(target), Query::max_age);
        self.deadline().into_iter().fold(query, Query::deadline)
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.deadline_ms.map(|millis| Duration::from_millis(millis.into()))
    }
}
