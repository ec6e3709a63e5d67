//! `locus completions`

use anyhow::Result;
use clap_complete::Shell;

use crate::args::Cli;
use crate::output::terminal;
use crate::status::Status;

pub(super) fn run(shell: Shell) -> Result<Status> {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::whole(), "locus", &mut script);
    terminal::print(String::from_utf8(script)?.trim_end())?;
    Ok(Status::Success)
}
