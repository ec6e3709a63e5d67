//! What `discover` and `resolve` are asked.

use std::path::PathBuf;
use std::time::Duration;

use agent_locus::{Query, Target};
use clap::Args;

use super::Filters;

#[derive(Args)]
pub(crate) struct Lookup {
    /// Domains or URLs. A URL's own origin is allowed, for that target
    #[arg(value_name = "TARGET", required_unless_present = "from")]
    pub(crate) targets: Vec<String>,
    /// Read targets from a file of up to 16 MiB, one to a line; - is standard input
    #[arg(long, value_name = "FILE")]
    pub(crate) from: Option<PathBuf>,
    /// Accept nothing checked longer ago; 0 asks again
    #[arg(long, value_name = "SECONDS")]
    max_age: Option<u32>,
    /// Answer with what is known after this long, counted once for all targets
    #[arg(long, value_name = "MS")]
    deadline_ms: Option<u32>,
    /// Send the filters with DNS queries, where every hop can read them [env: LOCUS_SEND_HINTS]
    #[arg(long)]
    pub(crate) send_hints: bool,
    /// Show each probe and choice on standard error
    #[arg(long)]
    pub(crate) explain: bool,
    /// Add each agent's document as it was received
    #[arg(long)]
    pub(crate) raw: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Lookup {
    pub(crate) fn query(&self, target: Target) -> Query {
        let max_age = self.max_age.map(|seconds| Duration::from_secs(seconds.into()));
        let query = max_age.into_iter().fold(self.filters.query(target), Query::max_age);
        self.deadline().into_iter().fold(query, Query::deadline)
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.deadline_ms.map(|millis| Duration::from_millis(millis.into()))
    }
}
