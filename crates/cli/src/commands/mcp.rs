//! `locus mcp`

use anyhow::Result;

use super::lookup::shut_down;
use crate::args::Setup;
use crate::output::log::{self, Detail};
use crate::signal::told_to_stop;
use crate::status::Status;

/// mcp-www's name for `LOCUS_DNS`.
const DNS_VARIABLE: &str = "MCP_DNS_SERVER";

pub(super) fn run(setup: &Setup) -> Result<Status> {
    log::start(Detail::Warnings);
    let locus = setup.with_alias("dns", DNS_VARIABLE).builder()?.build()?;

    let runtime = super::with_workers()?;
    let served = runtime.block_on(async {
        let served = agent_locus_mcp::serve_stdio(&locus, told_to_stop()?).await;
        shut_down(&locus, None).await;
        Ok(served.map(|()| Status::Success)?)
    });
    // A thread may still be reading standard input, and nothing can interrupt it.
    runtime.shutdown_background();
    served
}
