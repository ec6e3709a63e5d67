//! A module for each command.

mod check;
mod dcv;
mod demo;
mod hint;
mod inspect;
mod install;
mod lookup;
mod mcp;
mod pins;
mod report;
mod search;
mod skills;

use agent_locus::Locus;
use anyhow::{Result, ensure};
use lookup::Verb;

use crate::args::{Cli, Command, Setup};
use crate::output::Format;
use crate::output::log::{self, Detail};
use crate::status::Status;

/// The work is mostly waiting, and a thread for every core would slow the start on a large host.
const WORKER_THREADS: usize = 4;

pub(crate) fn run(Cli { command, json, setup }: Cli) -> Result<Status> {
    let format = if json { Format::Json } else { Format::Text };
    match command {
        Command::Discover(args) => lookup::run(Verb::Discover, &args, &setup, format),
        Command::Resolve(args) => lookup::run(Verb::Resolve, &args, &setup, format),
        Command::Search(args) => search::run(&args, &setup, format),
        Command::Check { target } => check::run(&target, &setup, format),
        Command::Report { endpoint, outcome } => on_store(&setup, async |locus| {
            require_store(locus)?;
            report::run(&setup.skills(locus), &endpoint, outcome, format).await
        }),
        Command::Skills(command) => {
            on_store(&setup, async |locus| skills::run(command, locus, &setup, format).await)
        }
        Command::Pins(command) => {
            on_store(&setup, async |locus| pins::run(command, locus, &setup, format).await)
        }
        Command::Mcp => mcp::run(&setup),
        Command::Install { target, name } => install::run(&target, name.as_deref(), &setup, format),
        Command::Inspect { file, base } => inspect::run(&file, base.as_ref(), &setup, format),
        Command::Dcv(command) => dcv::run(command, &setup, format),
        Command::Hint(command) => hint::run(command, format),
        Command::Demo => block_on(demo::run(format)),
    }
}

/// Runs a command whose whole point is the store, so that trouble with it is an error.
fn on_store(setup: &Setup, command: impl AsyncFnOnce(&Locus) -> Result<Status>) -> Result<Status> {
    log::start(Detail::WarningsExceptStore);
    let locus = setup.builder()?.build()?;
    block_on(async move {
        let status = command(&locus).await?;
        locus.shutdown().await?;
        Ok(status)
    })
}

/// For a change, which would otherwise seem to work and then end with the process.
fn require_store(locus: &Locus) -> Result<()> {
    ensure!(locus.has_store(), "there is no store to change; name one with --store");
    Ok(())
}

/// Walks run on workers, so a slow reader of this thread's output cannot make them time out.
fn block_on(command: impl Future<Output = Result<Status>>) -> Result<Status> {
    runtime()?.block_on(command)
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(WORKER_THREADS).enable_all().build()
}
