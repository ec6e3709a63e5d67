//! `locus serve`

use std::net::SocketAddr;

use agent_locus_serve::Server;
use anyhow::{Result, anyhow};
use tokio::runtime::{self, Runtime};

use crate::args::{Serve, Setup, defaults_beneath};
use crate::output::log::{self, Detail};
use crate::output::terminal;
use crate::signal::{ignore_hang_up, told_to_stop};
use crate::status::Status;

pub(super) fn run(args: Serve, setup: &Setup) -> Result<Status> {
    log::start(Detail::Warnings);
    // Each call in flight takes two descriptors, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        terminal::warning(format_args!("the limit on open files could not be raised: {error}"));
    }
    let dns = args.dns.options().map(|options| serve_dns(options, setup)).transpose()?;
    let setup = setup.clone();
    let load = move || {
        let settings = setup.settings()?;
        Ok((defaults_beneath(&settings), settings))
    };
    // One thread serves every connection, since waking another costs more than forwarding a call.
    // Walks and the store have threads of their own.
    super::block_on(async {
        ignore_hang_up()?;
        let server = Server::bind(args.options(), load).await?;
        let (stop, first_stop) = (told_to_stop()?, told_to_stop()?);
        let second_stop = async {
            first_stop.await;
            match told_to_stop() {
                Ok(again) => again.await,
                Err(error) => return error.into(),
            }
            anyhow!("it was told to stop again, so the calls in flight were cut off")
        };
        terminal::note(format_args!("listening on {}", server.address().url()));
        if let Some((_, address)) = &dns {
            terminal::note(format_args!("answering DNS on {address}"));
        }
        let _background = terminal::tell_in_background()?;
        let result = tokio::select! {
            result = server.run(stop) => result.map_err(Into::into),
            error = second_stop => Err(error),
        };
        // Printed here, where a standard error that nobody reads cannot keep the process alive.
        if let Err(error) = result {
            terminal::error(format_args!("{error:#}"));
            return Ok(Status::Failure);
        }
        Ok(Status::Success)
    })
}

/// It has a thread of its own, so that a burst of queries holds up no call. It stops with the runtime.
fn serve_dns(options: agent_locus_dns::Options, setup: &Setup) -> Result<(Runtime, SocketAddr)> {
    let locus = setup.builder()?.no_store().build()?;
    let mut builder = runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(1).thread_name("locus-dns").enable_all().build()?;
    let server =
        runtime.block_on(agent_locus_dns::Server::bind(options, locus.network().transport()))?;
    let address = server.address();
    runtime.spawn(server.run());
    Ok((runtime, address))
}
