//! Where a token or password comes from.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Digest, Problem, ProblemKind};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use tokio::time::timeout;

use crate::SetupError;
use crate::sources::json::decode;
use crate::transport::off_thread;

const MAX_FILE_BYTES: u64 = 64 << 10;
const TIME_TO_READ: Duration = Duration::from_secs(5);

/// A token, key or password. It is never shown, logged or stored. A string converts to a literal one.
///
/// Each has an *identity*, and handles share answers only if their identities are the same.
#[derive(Clone)]
pub struct Secret {
    supply: Supply,
    identity: Digest,
}

#[derive(Clone)]
enum Supply {
    Literal(Arc<str>),
    File(PathBuf),
    Callback(Arc<dyn Fn() -> BoxFuture<'static, Result<String, ()>> + Send + Sync>),
}

impl Secret {
    /// The value that the environment variable `name` has now, which is also its identity.
    pub fn variable(name: &str) -> Result<Self, SetupError> {
        let value = std::env::var(name).unwrap_or_default();
        match value.trim() {
            "" => Err(SetupError::Credential(format!("the variable {name} is not set"))),
            value => Ok(value.into()),
        }
    }

    /// What the file holds each time it is wanted, without the white space around it. Its identity is
    /// its path, so a rotation loses nothing that was learned.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let path = std::path::absolute(&path).unwrap_or(path);
        let identity = Digest::of([b"file", path.as_os_str().as_encoded_bytes()]);
        Self { supply: Supply::File(path), identity }
    }

    /// What `supply` gives each time it is wanted, on behalf of `identity`.
    ///
    /// It has five seconds, and should keep its token for as long as that lasts. Its error is
    /// dropped, since that may quote a secret.
    pub fn callback<Supplied, E>(
        identity: &str,
        supply: impl Fn() -> Supplied + Send + Sync + 'static,
    ) -> Self
    where
        Supplied: Future<Output = Result<String, E>> + Send + 'static,
        E: 'static,
    {
        let supply = Supply::Callback(Arc::new(move || supply().map_err(drop).boxed()));
        Self { supply, identity: Digest::default() }.identified_as(identity)
    }

    /// Names whose secret it is, so that its value plays no part in the identity.
    ///
    /// A scope that is in memory keeps the first secret that it was given under an identity, so one
    /// that changes should be a file or a callback.
    #[must_use]
    pub fn identified_as(self, identity: &str) -> Self {
        Self { identity: Digest::of(["label", identity]), ..self }
    }

    pub(super) fn identity(&self) -> Digest {
        self.identity
    }

    pub(super) async fn reveal(&self) -> Result<String, Problem> {
        let reading = async {
            match self.supply.clone() {
                Supply::Literal(value) => Ok(value.to_string()),
                Supply::File(path) => off_thread(move || read(&path)).await,
                Supply::Callback(supply) => {
                    supply().await.map_err(|()| unusable("its callback failed"))
                }
            }
        };
        let value = timeout(TIME_TO_READ, reading).await;
        let value = value.map_err(|_| unusable("it did not come in time"))??;
        if value.is_empty() { Err(unusable("it is empty")) } else { Ok(value) }
    }
}

fn read(path: &Path) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| unusable(format_args!("{}: {error}", path.display())))?;
    match bytes.len() as u64 > MAX_FILE_BYTES {
        true => Err(unusable(format_args!("{} is too long to be one", path.display()))),
        false => Ok(decode(&bytes).trim().to_owned()),
    }
}

pub(super) fn unusable(cause: impl fmt::Display) -> Problem {
    Problem::new(ProblemKind::Unreachable, format!("the credential cannot be used: {cause}"))
}

impl From<&str> for Secret {
    fn from(value: &str) -> Self {
        Self { supply: Supply::Literal(value.into()), identity: Digest::of(["literal", value]) }
    }
}

impl From<String> for Secret {
    fn from(value: String) -> Self {
        value.as_str().into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").finish_non_exhaustive()
    }
}
