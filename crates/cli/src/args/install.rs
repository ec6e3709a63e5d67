//! The arguments of `locus install`.

use agent_locus_core::QueryParams;
use clap::Args;

#[derive(Args)]
#[command(mut_arg("name", |name| name
    .help("What to call the entry, in place of a name made from the domain")
    .help_heading(None)))]
pub(crate) struct Install {
    /// A domain to look up, or the server's own URL. With --via, also a configured agent, a route, or
    /// an mcp.json; without one, every configured MCP server
    #[arg(required_unless_present = "via")]
    pub(crate) target: Option<String>,
    /// Point the entries at routes of the `locus serve` at this URL
    #[arg(long, value_name = "URL")]
    pub(crate) via: Option<String>,
    /// Have clients read that server's token from this variable
    #[arg(long, value_name = "NAME", requires = "via")]
    pub(crate) token_env: Option<String>,
    /// Its `name` is that of the entry.
    #[command(flatten)]
    pub(crate) params: QueryParams,
}
