//! The `locus` command as a program of its own.

use std::process::ExitCode;

fn main() -> ExitCode {
    agent_locus_cli::run(std::env::args_os()).into()
}
