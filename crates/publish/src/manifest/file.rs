//! A manifest as it is written, with the place of each value.

use std::fs::File;
use std::io::{self, Read as _};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use crate::Error;

/// As much as clients read of an OpenAPI description.
const MAX_FILE_BYTES: u64 = 24 << 20;

pub(super) type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Written {
    pub(super) domain: Text,
    pub(super) key: Option<Text>,
    pub(super) next_key: Option<Text>,
    pub(super) aid_key: Option<Text>,
    pub(super) ttl: Option<Spanned<u32>>,
    pub(super) agents: Vec<WrittenAgent>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WrittenAgent {
    pub(super) name: Text,
    pub(super) protocol: Text,
    #[serde(default)]
    pub(super) endpoints: Vec<Text>,
    pub(super) description: Option<Text>,
    pub(super) version: Option<Text>,
    pub(super) capabilities: Option<Vec<Text>>,
    pub(super) realm: Option<Text>,
    pub(super) jurisdiction: Option<Text>,
    pub(super) policy: Option<Text>,
    pub(super) auth: Option<Text>,
    #[serde(alias = "openapi")]
    pub(super) card: Option<Text>,
}

/// A manifest's text, which is kept for the lines that errors point to.
pub(crate) struct Source {
    path: PathBuf,
    text: String,
}

impl Source {
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let bytes = read_file(path).map_err(Error::file(path))?;
        let (text, _, has_bad_bytes) = encoding_rs::UTF_8.decode(&bytes);
        let source = Self { path: path.into(), text: text.into_owned() };
        match source.text.find(char::REPLACEMENT_CHARACTER).filter(|_| has_bad_bytes) {
            Some(at) => Err(source.mistake_at(at, "it is not UTF-8; save it as that")),
            None => Ok(source),
        }
    }

    pub(super) fn parse(&self) -> Result<Written, Error> {
        // TOML's own message quotes the line, and the file may be a key that was named by mistake.
        toml::from_str(&self.text).map_err(|error| {
            self.mistake_at(error.span().map_or(0, |span| span.start), error.message().trim_end())
        })
    }

    /// The file that a value names, and its bytes. A relative path starts at the manifest.
    pub(super) fn file_named(&self, value: &Text) -> Result<(PathBuf, Vec<u8>), Error> {
        let path = self.path.with_file_name("").join(value.get_ref());
        match read_file(&path) {
            Ok(bytes) => Ok((path, bytes)),
            // A key that was pasted in place of its path must not be shown.
            Err(_) if value.get_ref().contains("PRIVATE KEY") => {
                Err(self.mistake(value, "give the path of the key's file, not the key"))
            }
            Err(error) => {
                Err(self.mistake(value, format!("cannot read {}: {error}", path.display())))
            }
        }
    }

    pub(super) fn mistake<T>(&self, value: &Spanned<T>, reason: impl Into<String>) -> Error {
        self.mistake_at(value.span().start, reason)
    }

    pub(crate) fn mistake_at(&self, offset: usize, reason: impl Into<String>) -> Error {
        let line = 1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        Error::Manifest { path: self.path.clone(), line, reason: reason.into() }
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "it is over the limit of {} MiB",
            MAX_FILE_BYTES >> 20
        )));
    }
    Ok(bytes)
}
