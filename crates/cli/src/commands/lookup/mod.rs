//! `locus discover` and `locus resolve`

mod ask;
mod plan;
mod printer;

use std::future::pending;
use std::io;
use std::time::Duration;

use agent_locus::{Error, Locus};
use anyhow::Result;
pub(super) use ask::Verb;
use futures_util::StreamExt;
use plan::Plan;
use printer::Printer;
use tokio::signal::ctrl_c;

use crate::args::{Lookup, Setup};
use crate::output::log::{self, Detail};
use crate::output::{Format, terminal};
use crate::status::Status;

/// A script waits for the process and not for its output, so a deadline has to end that too.
const GRACE_WITH_DEADLINE: Duration = Duration::from_secs(1);

pub(super) fn run(verb: Verb, args: &Lookup, setup: &Setup, format: Format) -> Result<Status> {
    log::start(if args.explain { Detail::Explain } else { Detail::Warnings });
    let builder = setup.builder()?;
    let locus = if args.send_hints { builder.send_hints(true) } else { builder }.build()?;
    let plan = Plan::new(&locus, args)?;
    super::block_on(answer_and_shut_down(locus, verb, plan, args, format))
}

async fn answer_and_shut_down(
    locus: Locus,
    verb: Verb,
    plan: Plan,
    args: &Lookup,
    format: Format,
) -> Result<Status> {
    let mut printer = Printer::new(format, args.targets.len(), plan.len());

    // On every early way out, dropping the handle writes what has been learned.
    tokio::select! {
        biased;
        Ok(()) = ctrl_c() => return Ok(printer.finish()?),
        printed = print_all(verb, plan, args, &mut printer) => printed?,
    }
    let status = printer.finish()?;
    tokio::select! {
        () = shut_down(&locus) => {}
        () = grace(args) => {}
        Ok(()) = ctrl_c() => {}
    }
    Ok(status)
}

async fn print_all(verb: Verb, plan: Plan, args: &Lookup, printer: &mut Printer) -> io::Result<()> {
    let mut answers = ask::all(verb, plan, args);
    while let Some((position, answer)) = answers.next().await {
        printer.take(position, answer)?;
    }
    Ok(())
}

/// The answers stand even if they could not be stored.
async fn shut_down(locus: &Locus) {
    match locus.shutdown().await {
        Ok(()) => {}
        // The library has warned of this one.
        Err(Error::Store(_)) if locus.stats().store.trouble.is_some() => {}
        Err(error) => terminal::warning(error),
    }
}

async fn grace(args: &Lookup) {
    match args.deadline() {
        Some(_) => tokio::time::sleep(GRACE_WITH_DEADLINE).await,
        None => pending().await,
    }
}
