//! The settings file: its two syntaxes, and the lines that errors point to.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserializer;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::agent::AgentEntry;
use super::mcp_json::McpJson;
use super::value::shown;
use super::{Origin, Settings};
use crate::Error;

/// A file that has been read. Its text is kept for finding the line of a bad value.
pub(super) struct File {
    path: PathBuf,
    /// Without any JSON comments.
    text: String,
    is_json: bool,
}

pub(super) fn read(path: &Path) -> Result<Settings, Error> {
    let invalid = |reason| Error::setting(shown(path), reason);
    let bytes = std::fs::read(path).map_err(|error| invalid(error.to_string()))?;
    parse(path, &bytes).map_err(invalid)
}

pub(crate) fn parse(path: &Path, bytes: &[u8]) -> Result<Settings, String> {
    let (text, _, has_bad_bytes) = encoding_rs::UTF_8.decode(bytes);
    if has_bad_bytes {
        return Err("it is not UTF-8; save it as that".into());
    }
    // No TOML begins with a brace.
    let is_json = text.trim_start().starts_with('{')
        || path
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("json") || it.eq_ignore_ascii_case("jsonc"));
    let text = if is_json { plain_json(&text)? } else { text.into_owned() };
    let file = Arc::new(File { path: path.into(), text, is_json });
    let parsed = if is_json {
        from_json(path, &file.text).map_err(|error| error.to_string())
    } else {
        // TOML's own message quotes the line, which may hold a secret.
        from_toml(&file.text).map_err(|error| {
            format!("{} at line {}", error.message().trim_end(), file.toml_line(&error))
        })
    };
    let mut settings = parsed.map_err(without_value)?;
    let entries = settings.entries.iter_mut().map(|entry| &mut entry.origin);
    let credentials = settings.credentials.iter_mut().map(|(_, origin)| origin);
    let agents = settings.agents.iter_mut().map(|(_, origin)| origin);
    let scopes = settings.scopes.iter_mut().map(|(_, origin)| origin);
    for origin in entries.chain(credentials).chain(agents).chain(scopes) {
        *origin = Origin::File(Arc::clone(&file));
    }
    Ok(Settings { path: Some(path.into()), ..settings })
}

/// `text` with spaces in place of its comments and trailing commas, so that errors keep their lines.
fn plain_json(text: &str) -> Result<String, String> {
    let mut bytes = text.as_bytes().to_vec();
    if json_strip_comments::strip_slice(&mut bytes).is_err() {
        // The stripper does not say where it stopped, but that is the last byte that it blanked.
        let at = text.bytes().zip(&bytes).rposition(|(was, is)| was != *is).unwrap_or(0);
        let line = 1 + text.bytes().take(at).filter(|byte| *byte == b'\n').count();
        return Err(format!("a comment is not closed, or a `/` begins none, at line {line}"));
    }
    if bytes.trim_ascii().is_empty() {
        return Err("it is empty".into());
    }
    for (index, _) in text.match_indices('\n') {
        bytes[index] = b'\n';
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// It is read twice, first for its shape, so that errors keep their lines.
fn from_json(path: &Path, text: &str) -> serde_json::Result<Settings> {
    if text.trim_start().starts_with('[') {
        return serde_json::from_str(text).map(only_agents);
    }
    let keys: HashMap<String, IgnoredAny> = serde_json::from_str(text)?;
    if keys.keys().any(|key| is_agent_key(key)) {
        serde_json::from_str(text).map(|agent| only_agents(vec![agent]))
    } else if McpJson::is_one(path, keys.keys()) {
        let mcp_json = Some(McpJson::parse(path, text)?);
        Ok(Settings { mcp_json, ..Settings::among_other_keys(text)? })
    } else {
        serde_json::from_str(text)
    }
}

fn from_toml(text: &str) -> Result<Settings, toml::de::Error> {
    if text.parse::<toml::Table>()?.keys().any(|key| is_agent_key(key)) {
        toml::from_str(text).map(|agent| only_agents(vec![agent]))
    } else {
        toml::from_str(text)
    }
}

fn is_agent_key(key: &str) -> bool {
    key == "agent_id" || key == "agent_card"
}

fn only_agents(agents: Vec<AgentEntry>) -> Settings {
    Settings::default().with_agents(agents)
}

/// Serde quotes a value of the wrong type, which may be a secret in the wrong place.
fn without_value(message: String) -> String {
    match message.strip_prefix("invalid type").and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((_, expected)) => format!("invalid type: expected {expected}"),
        None => message,
    }
}

impl File {
    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// An error about the value of `key`, or about the item at `index` if that is a list.
    pub(super) fn error(&self, key: &str, index: usize, reason: &str) -> Error {
        let path = self.path.display().to_string();
        match self.line_of(FailAt::Key(key, index)) {
            Some(line) => Error::setting(path, format!("{key} at line {line}: {reason}")),
            None => Error::setting(path, reason),
        }
    }

    fn line_of(&self, place: FailAt<'_>) -> Option<usize> {
        if self.is_json {
            let error = place.deserialize(&mut serde_json::Deserializer::from_str(&self.text));
            Some(error.err()?.line())
        } else {
            let error = place.deserialize(toml::Deserializer::parse(&self.text).ok()?);
            Some(self.toml_line(&error.err()?))
        }
    }

    fn toml_line(&self, error: &toml::de::Error) -> usize {
        let before = error.span().and_then(|span| self.text.get(..span.start));
        before.unwrap_or_default().split('\n').count()
    }
}

/// Reads up to a place and fails there, since serde gives positions only in errors.
enum FailAt<'a> {
    /// The value of this key, or that item of it.
    Key(&'a str, usize),
    /// This item of a list, or any value that is not a list.
    Item(usize),
    Here,
}

impl<'de> DeserializeSeed<'de> for FailAt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for FailAt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self::Key(wanted, index) = self else { return Err(de::Error::custom("here")) };
        while let Some(key) = map.next_key::<String>()? {
            if key == wanted {
                return map.next_value_seed(Self::Item(index));
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        if let Self::Key(_, index) | Self::Item(index) = self {
            for _ in 0..index {
                list.next_element::<IgnoredAny>()?;
            }
            list.next_element_seed(Self::Here)?;
        }
        Err(de::Error::custom("here"))
    }
}
