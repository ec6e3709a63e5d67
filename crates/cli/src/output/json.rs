//! Lines of JSON that are safe on a terminal.

use std::io;

pub(crate) use agent_locus_core::json::escaped;
use serde::Serialize;

use super::terminal;

pub(crate) fn print(value: &impl Serialize) -> io::Result<()> {
    terminal::print(&escaped(&serde_json::to_string(value)?))
}

pub(crate) fn print_each(values: &[impl Serialize]) -> io::Result<()> {
    for value in values {
        print(value)?;
    }
    Ok(())
}
