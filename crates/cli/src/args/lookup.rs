//! What `discover`, `resolve` and `search` are asked.

use std::path::PathBuf;
use std::time::Duration;

use agent_locus::{Query, Target};
use agent_locus_core::QueryParams;
use anyhow::{Result, ensure};
use clap::{Arg, Args};

#[derive(Args)]
pub(crate) struct Lookup {
    /// Domains, URLs or configured agents' ids. A URL's own origin is allowed, for that target
    #[arg(value_name = "TARGET", required_unless_present_any = ["from", "capability", "text"])]
    pub(crate) targets: Vec<String>,
    /// Read targets from a file of up to 16 MiB, one to a line; - is standard input
    #[arg(long, value_name = "FILE")]
    pub(crate) from: Option<PathBuf>,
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
    /// Give tools, skills and operations in place of agents, to run with `locus call`
    #[arg(long)]
    pub(crate) tools: bool,
    /// Show at most this many
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    pub(crate) limit: usize,
    #[command(flatten)]
    pub(crate) request: Request,
}

#[derive(Args)]
pub(crate) struct Request {
    /// Show each probe and choice on standard error
    #[arg(long)]
    pub(crate) explain: bool,
    #[command(flatten)]
    pub(crate) params: QueryParams,
}

impl Lookup {
    pub(crate) fn query(&self, target: Target) -> Query {
        self.request.params.apply(target.into())
    }
}

impl Search {
    pub(crate) fn query(&self) -> Result<Query> {
        let params = &self.request.params;
        ensure!(
            params.also.is_empty() && !params.or_anywhere,
            "--also and --or-anywhere need a target, and a search has none"
        );
        ensure!(self.tools || !params.probe, "--probe needs a target, or --tools");
        let query = params.apply(Query::anywhere());
        Ok(if self.words.is_empty() { query } else { query.text(&self.words.join(" ")) })
    }
}

impl Request {
    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.params.deadline_ms.map(|millis| Duration::from_millis(millis.into()))
    }
}

/// Leaves out of the help of `search` the flags that it refuses.
pub(super) fn hide_target_only(arg: Arg) -> Arg {
    match arg.get_id().as_str() {
        "probe" => arg.help("With --tools, first ask the best MCP servers for theirs"),
        name if QueryParams::TARGET_ONLY.contains(&name) => arg.hide(true),
        _ => arg,
    }
}
