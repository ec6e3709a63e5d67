//! Settings as they are written down: in a file, in variables, or as a front end's arguments.
//!
//! One precedence holds everywhere: the defaults, then the file, then the `LOCUS_*` variables, then
//! the arguments. [`Setting::ALL`] describes every setting, and the `locus` command and the Python
//! package get their flags and keywords from it.
//!
//! ```
//! use agent_locus::{Locus, settings::Settings};
//!
//! // Part of your own program's configuration, in any format that serde reads.
//! let own: Settings = serde_json::from_str(r#"{"dnssec": true, "stale_limit": "6h"}"#)?;
//! let settings = own.over_environment(|name| std::env::var_os(name))?;
//! let locus = Locus::builder().settings(settings)?.build()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod agent;
mod credential;
mod deserialize;
pub(crate) mod file;
mod mcp_json;
mod scope;
mod table;
mod value;

use std::error::Error as StdError;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::agent::AgentEntry;
use self::credential::CredentialEntry;
use self::file::File;
use self::mcp_json::McpJson;
use self::scope::ScopeEntry;
pub use self::table::{Form, Setting};
use self::value::Value;
use crate::{Builder, Error};

type Invalid = Box<dyn StdError>;

/// Settings that have been read, and not yet applied with [`Builder::settings`].
///
/// Each remembers where it came from, for errors. Values may be secrets, so `Debug` shows only keys.
#[derive(Clone, Default)]
pub struct Settings {
    entries: Vec<Entry>,
    credentials: Vec<(CredentialEntry, Origin)>,
    agents: Vec<(AgentEntry, Origin)>,
    scopes: Vec<(ScopeEntry, Origin)>,
    mcp_json: Option<McpJson>,
    /// The settings file that they were read from.
    path: Option<PathBuf>,
}

/// What one layer says about one setting.
#[derive(Clone)]
struct Entry {
    setting: &'static Setting,
    /// One value, or the items of a list.
    values: Vec<OsString>,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    /// A variable, a flag or a keyword.
    Named(String),
    File(Arc<File>),
}

impl Settings {
    /// Gives `setting` a value, or the items of a list, as text. An error about it will call it `name`.
    pub fn set(&mut self, setting: &'static Setting, name: &str, values: Vec<OsString>) {
        self.entries.retain(|entry| entry.setting.key != setting.key);
        self.entries.push(Entry { setting, values, origin: Origin::Named(name.into()) });
    }

    /// Whether the setting with this key has been given.
    pub fn contains(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.setting.key == key)
    }

    /// What is in the file that the highest layer names for the setting with this key.
    #[doc(hidden)]
    pub fn contents(&self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        let read = |value: Value<'_>| value.contents().map_err(|cause| value.error(cause));
        self.highest(key).map(read).transpose()
    }

    /// The files whose changes take effect only if the settings are read and applied again: the
    /// settings file, certificates, keys, scopes' tokens, and the files that an `mcp.json` names.
    /// A secret's file is among them while it is missing.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files: Vec<_> = self.path.iter().cloned().collect();
        for entry in &self.entries {
            if matches!(entry.setting.key, "config" | "ca_file" | "trust_anchor" | "card_keys") {
                files.extend(entry.values().filter_map(|value| value.path().ok()));
            }
        }
        for (entry, folder) in self.all_credentials() {
            files.extend(entry.files().map(|file| folder.join(file)));
        }
        for (entry, origin) in &self.scopes {
            files.extend(entry.token_file().map(|file| origin.folder().join(file)));
        }
        files.extend(self.mcp_json.iter().flat_map(McpJson::files));
        files.extend(self.missing_secret_files());
        files
    }

    /// The settings file that they were read from.
    #[doc(hidden)]
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The mistakes that spoil one agent or credential, and do not keep a handle from being built.
    #[doc(hidden)]
    pub fn faults(&self) -> Vec<String> {
        let missing = self.missing_secret_files();
        let missing = missing.map(|file| format!("the secret {} does not exist", file.display()));
        self.mcp_json.iter().flat_map(McpJson::faults).chain(missing).collect()
    }

    /// Whether they have the same values as `other`, however those are laid out in their file.
    #[doc(hidden)]
    pub fn has_same_values(&self, other: &Self) -> bool {
        fn are_same<T: PartialEq>(these: &[(T, Origin)], those: &[(T, Origin)]) -> bool {
            these.iter().map(|(it, _)| it).eq(those.iter().map(|(it, _)| it))
        }
        let [these, those] =
            [self, other].map(|it| it.entries.iter().map(|it| (it.setting.key, &it.values)));
        these.eq(those)
            && are_same(&self.credentials, &other.credentials)
            && are_same(&self.agents, &other.agents)
            && are_same(&self.scopes, &other.scopes)
            && self.mcp_json == other.mcp_json
    }

    /// Each with the folder that its relative paths start from.
    fn all_credentials(&self) -> Vec<(&CredentialEntry, &Path)> {
        let mut all: Vec<_> = self.credentials.iter().map(|(it, at)| (it, at.folder())).collect();
        for (agent, origin) in &self.agents {
            all.extend(agent.credentials().map(|it| (it, origin.folder())));
        }
        for (scope, origin) in &self.scopes {
            all.extend(scope.credentials().map(|it| (it, origin.folder())));
        }
        all
    }

    fn missing_secret_files(&self) -> impl Iterator<Item = PathBuf> {
        let credentials = self.all_credentials().into_iter();
        let files =
            credentials.flat_map(|(it, folder)| it.secret_files().map(|it| folder.join(it)));
        files.filter(|file| !file.exists())
    }

    /// Puts these settings over the variables that `lookup` gives, and both over the file that
    /// `config` names, which is read now. An empty variable counts as unset.
    ///
    /// A setting replaces the one beneath it, which is then not checked. The exception is that the
    /// file's allowances, certificates, keys, registries, credentials and agents are added to.
    pub fn over_environment(
        mut self,
        lookup: impl Fn(&str) -> Option<OsString>,
    ) -> Result<Self, Error> {
        let mut variables = Self::default();
        for setting in Setting::ALL {
            if !self.overrides(setting)
                && let Some(value) = lookup(setting.variable)
                && let Some(values) = value::split_variable(setting, value)?
            {
                variables.set(setting, setting.variable, values);
            }
        }
        let config = self.highest("config").or(variables.highest("config"));
        let mut file = match config {
            Some(value) => value.file().map_err(|cause| value.error(cause))?,
            None => Self::default(),
        };
        file.entries.retain(|Entry { setting, .. }| {
            setting.adds_to_file || !(self.overrides(setting) || variables.overrides(setting))
        });

        // Certificates and keys enter a view's digest in this order, so stored skills depend on it.
        file.entries = [variables.entries, file.entries, self.entries].concat();
        file.entries.retain(|entry| entry.setting.key != "config");
        file.credentials.append(&mut self.credentials);
        file.agents.append(&mut self.agents);
        file.scopes.append(&mut self.scopes);
        Ok(file)
    }

    /// Whether these settings take the place of `lower` in a layer beneath them.
    fn overrides(&self, lower: &Setting) -> bool {
        let names_store = self.contains("store") || self.contains("seed");
        self.contains(lower.key)
            || (names_store && matches!(lower.key, "store" | "seed" | "no_store"))
    }

    fn highest(&self, key: &str) -> Option<Value<'_>> {
        let entries = self.entries.iter().filter(|entry| entry.setting.key == key);
        entries.max_by_key(|entry| matches!(entry.origin, Origin::Named(_)))?.values().last()
    }

    fn with_agents(mut self, agents: Vec<AgentEntry>) -> Self {
        let origin = Origin::Named("agents".into());
        self.agents.extend(agents.into_iter().map(|agent| (agent, origin.clone())));
        self
    }

    fn with_scopes(mut self, scopes: Vec<ScopeEntry>) -> Self {
        let origin = Origin::Named("scopes".into());
        self.scopes.extend(scopes.into_iter().map(|scope| (scope, origin.clone())));
        self
    }

    fn with_credentials(mut self, credentials: Vec<CredentialEntry>) -> Self {
        let origin = Origin::Named("credentials".into());
        self.credentials.extend(credentials.into_iter().map(|entry| (entry, origin.clone())));
        self
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<_> = self.entries.iter().map(|entry| entry.setting.key).collect();
        f.debug_struct("Settings").field("keys", &keys).finish_non_exhaustive()
    }
}

impl Entry {
    fn values(&self) -> impl Iterator<Item = Value<'_>> {
        self.values.iter().map(|text| Value { text, entry: self })
    }

    fn apply(&self, mut builder: Builder) -> Result<Builder, Error> {
        let key = self.setting.key;
        for (index, value) in self.values().enumerate() {
            let applied = (self.setting.apply)(builder, value);
            builder = applied.map_err(|cause| self.origin.error(key, index, cause))?;
        }
        // `build` would refuse it too, but could no longer say where it came from.
        match builder.limits.check() {
            Err(fault) if fault.key == key => Err(self.origin.error(key, 0, fault.reason.into())),
            _ => Ok(builder),
        }
    }
}

impl Origin {
    /// What its relative paths start from.
    fn folder(&self) -> &Path {
        match self {
            Self::Named(_) => Path::new(""),
            Self::File(file) => file.folder(),
        }
    }

    /// An error about the setting `key`, or about the item at `index` if it is a list.
    fn error(&self, key: &str, index: usize, cause: Invalid) -> Error {
        let reason = match cause.downcast_ref() {
            Some(Error::Setting { reason, .. }) => reason.clone(),
            _ => cause.to_string(),
        };
        match self {
            Self::Named(name) => Error::setting(name, reason),
            Self::File(file) => file.error(key, index, &reason),
        }
    }
}

/// Where a setting came from, for an error that only [`Builder::build`] can find.
pub(crate) struct Provenance {
    key: &'static str,
    origin: Origin,
}

impl Provenance {
    pub(crate) fn attribute(&self, error: Error) -> Error {
        self.origin.error(self.key, 0, error.into())
    }
}

impl Builder {
    /// The defaults, changed by the process's `LOCUS_*` variables: see [`with_vars`](Self::with_vars).
    pub fn from_env() -> Result<Self, Error> {
        Self::default().with_vars(|name| std::env::var_os(name))
    }

    /// Applies the variables that `lookup` gives, over the file that `LOCUS_CONFIG` names. An empty
    /// one counts as unset, and a bad one is an error. `docs/configuration.md` lists them.
    pub fn with_vars(self, lookup: impl Fn(&str) -> Option<OsString>) -> Result<Self, Error> {
        self.settings(Settings::default().over_environment(lookup)?)
    }

    /// Applies the file at `path`, which is read now: JSON if its name ends in `.json`, and
    /// otherwise TOML. Paths in it are relative to it, and a key that means nothing is an error.
    /// It may also be an MCP client's `mcp.json`, whose remote servers become configured agents.
    ///
    /// ```toml
    /// store = "state/locus"
    /// allow = ["10.20.0.0/16"]
    /// stale_limit = "6h"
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
        self.settings(file::read(path.as_ref())?)
    }

    /// Applies `settings`, as if the method for each were called now.
    pub fn settings(mut self, settings: Settings) -> Result<Self, Error> {
        for setting in Setting::ALL {
            for entry in settings.entries.iter().filter(|it| it.setting.key == setting.key) {
                self = entry.apply(self)?;
            }
        }
        for (index, (entry, origin)) in settings.credentials.iter().enumerate() {
            let loaded = entry.load_with_prefix(origin.folder());
            let (prefix, credentials) =
                loaded.map_err(|cause| origin.error("credentials", index, cause))?;
            for credential in credentials {
                self = self.credential(prefix.clone(), credential);
            }
        }
        for agent in settings.mcp_json.iter().flat_map(McpJson::load) {
            self = self.agent(agent);
        }
        for (index, (entry, origin)) in settings.agents.into_iter().enumerate() {
            let agent = entry.load(origin.folder());
            self = self.agent(agent.map_err(|cause| origin.error("agents", index, cause))?);
        }
        Ok(self)
    }
}
