//! Credentials in a file.

use std::path::{Path, PathBuf};

use agent_locus_net::{Credential, OAuthClient, Prefix, Secret};
use serde::Deserialize;

use super::Invalid;
use super::value::read;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of credentials")]
pub(super) struct CredentialEntry {
    pub(super) prefix: Option<String>,
    bearer: Option<SecretEntry>,
    user: Option<String>,
    password: Option<SecretEntry>,
    oauth: Option<OAuthEntry>,
    header: Option<String>,
    api_key: Option<SecretEntry>,
    certificate_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
    #[serde(default)]
    store: bool,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with an `issuer` and a `client_id`")]
struct OAuthEntry {
    issuer: String,
    client_id: String,
    client_secret: Option<SecretEntry>,
    private_key_file: Option<PathBuf>,
    key_id: Option<String>,
    #[serde(default)]
    scopes: Vec<String>,
    resource: Option<String>,
    token_endpoint: Option<String>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "a secret is a string, or a table with one key: `variable` or `file`")]
pub(super) enum SecretEntry {
    Literal(String),
    Variable { variable: String },
    File { file: PathBuf },
}

impl CredentialEntry {
    /// The files that are read when it is loaded. A secret's file is read for each request instead.
    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        let private_key = self.oauth.iter().flat_map(|oauth| &oauth.private_key_file);
        let for_tls = [&self.certificate_file, &self.key_file, &self.ca_file].into_iter().flatten();
        for_tls.chain(private_key).map(PathBuf::as_path)
    }

    pub(super) fn secret_files(&self) -> impl Iterator<Item = &Path> {
        let of_oauth = self.oauth.iter().flat_map(|oauth| &oauth.client_secret);
        let own = [&self.bearer, &self.password, &self.api_key].into_iter().flatten();
        own.chain(of_oauth).filter_map(SecretEntry::file)
    }

    /// For an entry of `credentials`, which has to say where it is used.
    pub(super) fn load_with_prefix(
        &self,
        folder: &Path,
    ) -> Result<(Prefix, Vec<Credential>), Invalid> {
        let prefix: Prefix = self.prefix.as_ref().ok_or("each entry needs a `prefix`")?.parse()?;
        let credentials = self.load(folder).map_err(|cause| format!("{prefix}: {cause}"))?;
        Ok((prefix, credentials))
    }

    /// `folder` is what relative paths start from.
    pub(super) fn load(&self, folder: &Path) -> Result<Vec<Credential>, Invalid> {
        let mut all = Vec::new();
        match (&self.bearer, &self.user, &self.password) {
            (Some(token), None, None) => all.push(Credential::bearer(token.load(folder)?)),
            (None, Some(user), Some(it)) => all.push(Credential::basic(user, it.load(folder)?)),
            (None, None, None) => {}
            _ => return Err("give either `bearer`, or both `user` and `password`".into()),
        }
        if let Some(oauth) = &self.oauth {
            if !all.is_empty() {
                return Err("`oauth` cannot go with `bearer` or `user`".into());
            }
            all.push(Credential::oauth(oauth.load(folder)?));
        }
        match (&self.header, &self.api_key) {
            (Some(header), Some(key)) => all.push(Credential::api_key(header, key.load(folder)?)?),
            (None, None) => {}
            _ => return Err("`api_key` and `header` go together".into()),
        }
        match (&self.certificate_file, &self.key_file) {
            (Some(chain), key) => {
                let key = read(&folder.join(key.as_ref().unwrap_or(chain)))?;
                all.push(Credential::client_certificate(read(&folder.join(chain))?, key)?);
            }
            (None, Some(_)) => return Err("`key_file` needs a `certificate_file`".into()),
            (None, None) => {}
        }
        if let Some(file) = &self.ca_file {
            all.push(Credential::private_ca(read(&folder.join(file))?)?);
        }
        if all.is_empty() {
            return Err("no credential is given".into());
        }
        Ok(all.into_iter().map(|it| if self.store { it.storable() } else { it }).collect())
    }
}

impl OAuthEntry {
    fn load(&self, folder: &Path) -> Result<OAuthClient, Invalid> {
        let Self { issuer, client_id, .. } = self;
        let mut client = match (&self.client_secret, &self.private_key_file) {
            (Some(secret), None) => {
                OAuthClient::with_secret(issuer, client_id, secret.load(folder)?)?
            }
            (None, Some(file)) => {
                OAuthClient::with_private_key(issuer, client_id, read(&folder.join(file))?)?
            }
            _ => return Err("`oauth` needs either `client_secret` or `private_key_file`".into()),
        };
        if let Some(key_id) = &self.key_id {
            client = client.key_id(key_id)?;
        }
        if let Some(uri) = &self.resource {
            client = client.resource(uri)?;
        }
        if let Some(url) = &self.token_endpoint {
            client = client.token_endpoint(url)?;
        }
        Ok(client.scopes(&self.scopes)?)
    }
}

impl SecretEntry {
    pub(super) fn file(&self) -> Option<&Path> {
        match self {
            Self::File { file } => Some(file),
            Self::Literal(_) | Self::Variable { .. } => None,
        }
    }

    pub(super) fn load(&self, folder: &Path) -> Result<Secret, Invalid> {
        Ok(match self {
            Self::Literal(value) => value.as_str().into(),
            Self::Variable { variable } => Secret::variable(variable)?,
            Self::File { file } => Secret::file(folder.join(file)),
        })
    }
}
