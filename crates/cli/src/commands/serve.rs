//! `locus serve`

use agent_locus_serve::Server;
use anyhow::Result;

use crate::args::{Serve, Setup, defaults_beneath};
use crate::output::log::{self, Detail};
use crate::output::terminal;
use crate::signal::told_to_stop;
use crate::status::Status;

pub(super) fn run(args: Serve, setup: &Setup) -> Result<Status> {
    log::start(Detail::Warnings);
    // Each call in flight takes two descriptors, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        terminal::warning(format_args!("the limit on open files could not be raised: {error}"));
    }
    let setup = setup.clone();
    let load = move || {
        let settings = setup.settings()?;
        Ok((defaults_beneath(&settings), settings))
    };
    // One thread serves every connection, since waking another costs more than forwarding a call.
    // Walks and the store have threads of their own.
    super::block_on(async {
        let stop = told_to_stop()?;
        let server = Server::bind(args.options(), load).await?;
        terminal::note(format_args!("listening on {}", server.address().url()));
        server.run(stop).await?;
        Ok(Status::Success)
    })
}
