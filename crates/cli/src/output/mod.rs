//! What is printed: tables for people, lines of JSON for programs.

mod answer;
pub(crate) mod json;
pub(crate) mod log;
mod prose;
pub(crate) mod skill;
mod table;
pub(crate) mod terminal;
pub(crate) mod tools;
pub(crate) mod words;

use std::io;

pub(crate) use answer::{Answer, Found};
use serde::Serialize;
pub(crate) use table::Table;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    Json,
}

impl Format {
    /// Prints one result, in whichever form was asked for.
    pub(crate) fn print(self, value: &impl Serialize, text: impl AsRef<str>) -> io::Result<()> {
        match self {
            Self::Text => terminal::print(text.as_ref()),
            Self::Json => json::print(value),
        }
    }
}
