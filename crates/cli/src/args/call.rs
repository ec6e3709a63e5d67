//! What `call` is asked.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::Args;
use serde_json::Value;

use super::lookup::Request;
use crate::input;

const MAX_ARGUMENTS_MIB: u64 = 32;

#[derive(Args)]
pub(crate) struct Call {
    /// A domain, a URL or a configured agent's id, with any ,FILTER=VALUE that `search --tools` shows
    pub(crate) target: String,
    /// The tool's name, the skill's id or the operation's id
    pub(crate) tool: String,
    /// Its arguments as a JSON object; - reads them from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// Give up after this long
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = humantime::parse_duration)]
    pub(crate) timeout: Duration,
    #[command(flatten)]
    pub(crate) request: Request,
}

impl Call {
    pub(crate) fn arguments(&self) -> Result<Value> {
        let bytes = match self.arguments.as_str() {
            "-" => input::read(Path::new("-"), MAX_ARGUMENTS_MIB)?,
            given => given.into(),
        };
        // A byte order mark says if it is UTF-16, as PowerShell writes it.
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        anyhow::ensure!(!is_damaged, "the arguments are not UTF-8");
        serde_json::from_str(&text)
            .context(r#"the arguments are not JSON, such as '{"name": "value"}'"#)
    }
}
