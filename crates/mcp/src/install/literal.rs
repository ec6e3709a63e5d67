//! Keeping an editor or a shell from expanding any part of an entry for a client.

use url::{Position, Url};

use crate::Error;

/// What starts or closes a variable, a command, a pattern or a quotation. `&` and `?` have to stay.
const SPECIAL: &str = "$`{}()[]<>!*|;^\\\"'";

/// `url` without its fragment, and with every special character percent-encoded.
pub(crate) fn literal_url(url: &Url) -> Result<String, Error> {
    if url.domain().is_some_and(has_special) {
        return Err(Error::new("its host has a character that an editor or a shell would expand"));
    }
    let mut literal = url[..Position::BeforePath].to_owned();
    for c in url[Position::BeforePath..Position::AfterQuery].chars() {
        if SPECIAL.contains(c) {
            literal += &format!("%{:02X}", u32::from(c));
        } else {
            literal.push(c);
        }
    }
    if has_windows_variable(&literal) {
        return Err(Error::new(
            "its URL has a name between percent signs, which Windows would expand",
        ));
    }
    Ok(literal)
}

pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    if name.contains(['$', '`', '%', '{', '}']) || name.contains(char::is_control) {
        return Err(Error::new("the name has a character that an editor or a shell would expand"));
    }
    Ok(())
}

fn has_special(text: &str) -> bool {
    text.contains(|c| SPECIAL.contains(c))
}

/// Whether cmd.exe would find `%NAME%` or `%NAME:...%`. A percent-encoded byte is taken for no name.
fn has_windows_variable(text: &str) -> bool {
    let mut between: Vec<_> = text.split('%').skip(1).collect();
    between.pop();
    between.into_iter().any(|piece| {
        let name = piece.split(':').next().unwrap_or_default();
        let is_byte = name.len() == 2 && u8::from_str_radix(name, 16).is_ok();
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && (!is_byte || name.eq_ignore_ascii_case("cd"))
    })
}
