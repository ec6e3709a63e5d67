//! The `locus` command: arguments and printing. Every rule about discovery lives in the library.
//!
//! `args` and `input` read what the user gave, `commands` put it to the library, and
//! `output` shows what came back. It is a library so that the Python wheel can carry it too.

mod args;
mod commands;
mod input;
mod output;
mod signal;
mod status;

use std::ffi::OsString;

use output::terminal;
use status::Status;

/// Runs the command and gives its exit code. The first argument is the program's name.
///
/// It takes over the process's logging and signals, and exits the process after bad usage or `--help`.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let status = match commands::run(args::Cli::read(arguments)) {
        Ok(status) => status,
        Err(error) if terminal::is_closed_pipe(&error) => Status::Success,
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            Status::Failure
        }
    };
    status as u8
}
