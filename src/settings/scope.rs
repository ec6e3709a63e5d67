//! A scope in a file: a further tenant of a server, and the token that its callers present.

use std::path::Path;

use agent_locus_net::Secret;
use serde::Deserialize;

use super::agent::AgentEntry;
use super::credential::{CredentialEntry, SecretEntry};
use super::{Invalid, Settings};
use crate::{Error, Scope};

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a scope, with a `name` and a `token`")]
pub(super) struct ScopeEntry {
    name: String,
    token: SecretEntry,
    #[serde(default)]
    allow: Allowances,
    #[serde(default)]
    credentials: Vec<CredentialEntry>,
    #[serde(default)]
    agents: Vec<AgentEntry>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(untagged, expecting = "`allow` is a string, or a list of strings")]
enum Allowances {
    #[default]
    None,
    One(String),
    Many(Vec<String>),
}

impl Settings {
    /// Each entry of `scopes`, with the token that its callers present. They are for a server to pass
    /// to [`Locus::scoped`](crate::Locus::scoped), and [`Builder::settings`](crate::Builder::settings)
    /// ignores them.
    pub fn scopes(&self) -> Result<Vec<(Scope, Secret)>, Error> {
        let mut scopes: Vec<(Scope, Secret)> = Vec::new();
        for (index, (entry, origin)) in self.scopes.iter().enumerate() {
            let loaded = if scopes.iter().any(|(earlier, _)| earlier.name() == entry.name) {
                Err("an earlier scope has this name".into())
            } else {
                entry.load(origin.folder())
            };
            scopes.push(loaded.map_err(|cause| {
                origin.error("scopes", index, format!("scope \"{}\": {cause}", entry.name).into())
            })?);
        }
        Ok(scopes)
    }
}

impl ScopeEntry {
    pub(super) fn token_file(&self) -> Option<&Path> {
        self.token.file()
    }

    /// Its own, and its agents'.
    pub(super) fn credentials(&self) -> impl Iterator<Item = &CredentialEntry> {
        self.credentials.iter().chain(self.agents.iter().filter_map(AgentEntry::credentials))
    }

    /// `folder` is what relative paths start from.
    fn load(&self, folder: &Path) -> Result<(Scope, Secret), Invalid> {
        let mut scope = Scope::new(&self.name);
        for allowance in self.allow.as_slice() {
            scope = scope.allow(allowance.parse()?);
        }
        for entry in &self.credentials {
            let (prefix, credentials) = entry.load_with_prefix(folder)?;
            for credential in credentials {
                scope = scope.credential(prefix.clone(), credential);
            }
        }
        for entry in &self.agents {
            scope = scope.agent(entry.clone().load(folder)?);
        }
        scope.check()?;
        Ok((scope, self.token.load(folder)?))
    }
}

impl Allowances {
    fn as_slice(&self) -> &[String] {
        match self {
            Self::None => &[],
            Self::One(allowance) => std::slice::from_ref(allowance),
            Self::Many(allowances) => allowances,
        }
    }
}
