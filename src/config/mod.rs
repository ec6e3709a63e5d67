//! Settings, credentials and agents from a TOML or JSON file.

mod agent;
mod credential;
pub(crate) mod file;

use std::error::Error as StdError;
use std::path::Path;

use self::file::File;
use crate::{Builder, Error};

type Invalid = Box<dyn StdError>;

impl Builder {
    /// Applies the file at `path`, which is read now: JSON if its name ends in `.json`, and
    /// otherwise TOML. Paths in it are relative to it, and a key that means nothing is an error.
    ///
    /// ```toml
    /// allow = ["10.20.0.0/16"]
    /// dns = ["tls://10.20.0.53#dns.corp.example"]
    ///
    /// [[credentials]]
    /// prefix = "https://partner.example/agents"
    /// bearer = { variable = "PARTNER_TOKEN" }
    ///
    /// [[agents]]
    /// agent_id = "ledger"
    /// agent_card = "https://10.0.1.42:8443/.well-known/agent-card.json"
    /// credentials = { certificate_file = "me.pem", key_file = "me.key", ca_file = "corp.pem" }
    /// ```
    pub fn config_file(self, path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let applied = File::read(path).and_then(|file| file.apply(self, Folder::of(path)));
        applied.map_err(|cause| Error::setting(path.display().to_string(), cause))
    }
}

/// What the paths in a file are relative to.
#[derive(Clone, Copy)]
struct Folder<'a>(&'a Path);

impl<'a> Folder<'a> {
    fn of(file: &'a Path) -> Self {
        Self(file.parent().unwrap_or(file))
    }

    fn read(self, path: &Path) -> Result<Vec<u8>, Invalid> {
        let path = self.0.join(path);
        Ok(std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?)
    }
}
