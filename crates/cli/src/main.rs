//! The `locus` command: arguments and printing. Every rule about discovery lives in the library.
//!
//! [`args`] and [`input`] read what the user gave, [`commands`] put it to the library, and
//! [`output`] shows what came back.

mod args;
mod commands;
mod input;
mod output;
mod signal;
mod status;

use std::process::ExitCode;

use output::terminal;
use status::Status;

fn main() -> ExitCode {
    let status = match commands::run(args::Cli::read()) {
        Ok(status) => status,
        Err(error) if terminal::is_closed_pipe(&error) => Status::Success,
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            Status::Failure
        }
    };
    ExitCode::from(status as u8)
}
