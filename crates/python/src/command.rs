//! The `locus` command, which the wheel has in this module so that it needs no second copy of the library.

use std::ffi::OsString;
use std::panic::catch_unwind;

use pyo3::prelude::*;

/// As a Rust program exits.
const PANICKED: u8 = 101;

/// Gives the exit code. It is for a process that does nothing else.
#[pyfunction]
pub(crate) fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    // As an exception, a panic would exit with 1, which means that nothing matched.
    py.detach(|| catch_unwind(|| agent_locus_cli::run(arguments)).unwrap_or(PANICKED))
}
