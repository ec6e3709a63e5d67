//! The `locus` command, which the wheel has in this module so that it needs no second copy of the library.

use std::ffi::OsString;

use pyo3::prelude::*;

/// Gives the exit code. It is for a process that does nothing else.
#[pyfunction]
pub(crate) fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| agent_locus_cli::run(arguments))
}
