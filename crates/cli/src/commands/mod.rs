//! A module for each command.

mod call;
mod check;
mod completions;
mod dcv;
mod demo;
mod hint;
mod inspect;
mod install;
mod lookup;
mod mcp;
mod pins;
mod publish;
mod report;
mod search;
mod serve;
mod skills;

use agent_locus::Locus;
use anyhow::{Result, ensure};
use lookup::Verb;
use tokio::runtime::{self, Runtime};

use crate::args::{Cli, Command, Setup};
use crate::output::Format;
use crate::output::log::{self, Detail};
use crate::status::Status;

/// The work is mostly waiting, and a thread for every core would slow the start on a large host.
const MAX_WORKERS: usize = 4;

pub(crate) fn run(Cli { command, json, setup }: Cli) -> Result<Status> {
    let format = if json { Format::Json } else { Format::Text };
    match command {
        Command::Discover(args) => lookup::run(Verb::Discover, &args, &setup, format),
        Command::Resolve(args) => lookup::run(Verb::Resolve, &args, &setup, format),
        Command::Search(args) => search::run(&args, &setup, format),
        Command::Call(args) => call::run(&args, &setup, format),
        Command::Publish(args) => publish::run(&args, &setup, format),
        Command::Keygen { file } => publish::keygen(&file, format),
        Command::Check { target, expiry_margin } => {
            check::run(&target, expiry_margin.into(), &setup, format)
        }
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
        Command::Serve(args) => serve::run(args, &setup),
        Command::Mcp => mcp::run(&setup),
        Command::Install(args) => install::run(args, &setup, format),
        Command::Inspect { file, base } => inspect::run(&file, base.as_ref(), &setup, format),
        Command::Dcv(command) => dcv::run(command, &setup, format),
        Command::Hint(command) => hint::run(command, &setup, format),
        Command::Completions { shell } => completions::run(shell),
        Command::Demo => with_workers()?.block_on(demo::run(format)),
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

/// For a command that prints once, at its end. Handing each step to another thread would only
/// slow it.
fn block_on(command: impl Future<Output = Result<Status>>) -> Result<Status> {
    runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

/// For one that prints as it goes: a slow reader of this thread's output cannot make walks time out.
fn with_workers() -> std::io::Result<Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    runtime::Builder::new_multi_thread().worker_threads(cores.min(MAX_WORKERS)).enable_all().build()
}
