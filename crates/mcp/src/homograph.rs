//! The warning that comes before any answer about a name that could pass for another.

use agent_locus::{Target, printable};
use unicode_normalization::UnicodeNormalization as _;

use crate::reply::cut_text;

/// Prompts that were written for mcp-www look for this line.
const MARKER: &str = "IDN HOMOGRAPH ATTACK DETECTED";
const MAX_LABEL_SHOWN: usize = 255;

/// The library's doubt about the host of a domain or URL.
pub(crate) fn of_target(written: &str) -> Option<String> {
    Some(written.parse::<Target>().ok()?.homograph()?.message)
}

/// The same, widened to all that mcp-www warns of: any A-label, and any Cyrillic or Greek.
pub(crate) fn of_domain(written: &str) -> Option<String> {
    let doubt = |label: &str| {
        let has = |wanted: fn(char) -> bool| label.nfc().any(wanted);
        let fault = if label.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("xn--")) {
            "is punycode, which can stand for look-alike letters"
        } else if label.is_ascii() || !has(|c| matches!(c, '\u{370}'..='\u{4ff}')) {
            return None;
        } else if has(|c| c.is_ascii_alphabetic()) {
            "mixes Latin letters with Cyrillic or Greek ones"
        } else {
            "is in Cyrillic or Greek, whose letters can look like Latin ones"
        };
        Some(format!("the label \"{}\" {fault}", printable(cut_text(label, MAX_LABEL_SHOWN))))
    };
    of_target(written).or_else(|| written.trim().split(['.', '/']).find_map(doubt))
}

pub(crate) fn block(doubt: impl AsRef<str>) -> String {
    let doubt = doubt.as_ref();
    format!(
        "{MARKER}\n{doubt}\nStop here, and ask the user to confirm that this is the domain they mean."
    )
}
