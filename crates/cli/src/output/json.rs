//! Lines of JSON that are safe on a terminal.

use std::borrow::Cow;
use std::io;

use agent_locus::printable;
use serde::Serialize;

use super::terminal;

pub(crate) fn print(value: &impl Serialize) -> io::Result<()> {
    terminal::print(&escaped(&serde_json::to_string(value)?))
}

/// JSON allows C1 and bidirectional controls in strings, but a terminal would obey them.
/// Parsers read the escapes as the same text.
pub(crate) fn escaped(line: &str) -> Cow<'_, str> {
    if is_printable(line) {
        return line.into();
    }
    let escape = |piece: &str| match is_printable(piece) {
        true => piece.to_owned(),
        false => piece.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect(),
    };
    line.split_inclusive(|_| true).map(escape).collect()
}

fn is_printable(text: &str) -> bool {
    matches!(printable(text), Cow::Borrowed(_))
}
