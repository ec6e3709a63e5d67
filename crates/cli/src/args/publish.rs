//! The arguments of `locus publish`.

use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
pub(crate) struct Publish {
    /// The TOML file that lists the domain's agents
    pub(crate) manifest: PathBuf,
    /// Write records.zone and www/HOST/... here. Use the same folder each time
    #[arg(long, value_name = "DIR")]
    pub(crate) out: PathBuf,
    /// Ask the running servers of the agents that have no capabilities what they offer
    #[arg(long)]
    pub(crate) probe: bool,
    /// Also print the changes to the live records, as input for nsupdate
    #[arg(long)]
    pub(crate) nsupdate: bool,
}
