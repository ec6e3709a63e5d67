//! What the fuzz targets expect of every parser. Each check panics if it does not hold.

#![allow(clippy::unwrap_used)]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use agent_locus_core::{Agent, Problem, SignatureStatus, printable};
use url::Url;

/// Where the input is taken to be served. Nothing is fetched.
pub fn site() -> Url {
    "https://shop.test/.well-known/agent-card.json".parse().unwrap()
}

/// The input's lines, as the records of one DNS answer.
pub fn lines(bytes: &[u8]) -> Vec<Vec<u8>> {
    bytes.split(|byte| *byte == b'\n').map(Vec::from).collect()
}

/// It cannot steer a terminal or forge a line of a log.
pub fn assert_printable(text: impl Display) {
    let text = text.to_string();
    assert_eq!(printable(&text), text);
}

/// Each says something, briefly, and is safe to print.
pub fn assert_explained<'a>(problems: impl IntoIterator<Item = &'a Problem>) {
    for problem in problems {
        assert!((1..8192).contains(&problem.message.len()), "{problem:?}");
        assert_printable(problem);
    }
}

/// It claims no trust, and survives being stored.
pub fn assert_mere_claim(agent: &Agent) {
    let mut untrusted = agent.clone();
    untrusted.forget_trust();
    // A signature that could not be checked still has a status.
    untrusted.trust.signature = agent.trust.signature.filter(|it| *it != SignatureStatus::Verified);
    assert_eq!(*agent, untrusted);
    let written = serde_json::to_string(agent).unwrap();
    let read: Agent = serde_json::from_str(&written).unwrap();
    assert_eq!(serde_json::to_string(&read).unwrap(), written);
}

/// What `text` parses to, having checked that it reads back from the way it is shown.
pub fn round_trip<T: FromStr<Err: Debug> + Display + Debug + PartialEq>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    assert_printable(&value);
    assert_eq!(value.to_string().parse::<T>().unwrap(), value);
    Some(value)
}

/// What `read` makes of `bytes`, having checked that a byte order mark or UTF-16 changes nothing.
pub fn however_saved<T: PartialEq + Debug>(bytes: &[u8], read: impl Fn(&[u8]) -> T) -> T {
    let plain = read(bytes);
    if let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.starts_with('\u{feff}')) {
        let marked = format!("\u{feff}{text}");
        let saved = match bytes.len() % 2 {
            0 => marked.into_bytes(),
            _ => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        };
        assert_eq!(read(&saved), plain);
    }
    plain
}
