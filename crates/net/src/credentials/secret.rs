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
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::SetupError;
use crate::off_thread;
use crate::parse::decode;

const MAX_FILE_BYTES: u64 = 64 << 10;
const TIME_TO_READ: Duration = Duration::from_secs(5);

/// A token, key or password. It is never shown, logged or stored. A string converts to a literal one.
///
/// Each has an *identity*, and handles share answers only if their identities are the same.
#[derive(Clone)]
pub struct Secret {
    source: SecretSource,
    identity: Digest,
}

#[derive(Clone)]
enum SecretSource {
    Literal(Arc<str>),
    File(PathBuf),
    Callback(Arc<Callback>),
}

struct Callback {
    source: Box<dyn Fn() -> BoxFuture<'static, Result<String, ()>> + Send + Sync>,
    latest: Mutex<Result<String, Problem>>,
    /// Held by the one call that nobody is waiting for.
    turn: Arc<tokio::sync::Mutex<()>>,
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
        Self { source: SecretSource::File(path), identity }
    }

    /// What `source` gives each time it is wanted, on behalf of `identity`.
    ///
    /// It has five seconds, and should keep its token for as long as that lasts. Its error is
    /// dropped, since that may quote a secret. An [`HttpClient`](crate::HttpClient) cannot wait for
    /// it: if it does not answer at once, a request carries its previous answer.
    pub fn callback<Supplied, E>(
        identity: &str,
        source: impl Fn() -> Supplied + Send + Sync + 'static,
    ) -> Self
    where
        Supplied: Future<Output = Result<String, E>> + Send + 'static,
        E: 'static,
    {
        let source = SecretSource::Callback(Arc::new(Callback {
            source: Box::new(move || source().map_err(drop).boxed()),
            latest: Mutex::new(Err(unusable("its callback has not answered yet"))),
            turn: Arc::default(),
        }));
        Self { source, identity: Digest::default() }.identified_as(identity)
    }

    /// Names whose secret it is, so that its value plays no part in the identity.
    ///
    /// A scope that is in memory keeps the first secret that it was given under an identity, so one
    /// that changes should be a file or a callback.
    #[must_use]
    pub fn identified_as(self, identity: &str) -> Self {
        Self { identity: Digest::of(["label", identity]), ..self }
    }

    pub(crate) fn identity(&self) -> Digest {
        self.identity
    }

    pub(crate) async fn value(&self) -> Result<String, Problem> {
        match self.source.clone() {
            SecretSource::Literal(value) => filled(value.to_string()),
            SecretSource::File(path) => in_time(off_thread(move || read(&path))).await,
            SecretSource::Callback(callback) => callback.call().await,
        }
    }

    /// Gives [`value_now`](Self::value_now) a current answer to fall back on.
    pub(super) async fn prepare(&self) {
        if let SecretSource::Callback(callback) = &self.source {
            _ = callback.call().await;
        }
    }

    /// For a caller that cannot await, as reqwest wants a request's headers when it is begun.
    #[doc(hidden)]
    pub fn value_now(&self) -> Result<String, Problem> {
        match &self.source {
            SecretSource::Literal(value) => filled(value.to_string()),
            SecretSource::File(path) => read(path),
            SecretSource::Callback(callback) => callback.call_now(),
        }
    }
}

impl Callback {
    async fn call(&self) -> Result<String, Problem> {
        let calling = (self.source)().map_err(|()| unusable("its callback failed"));
        let answer = in_time(calling).await.and_then(filled);
        self.latest.lock().clone_from(&answer);
        answer
    }

    fn call_now(self: &Arc<Self>) -> Result<String, Problem> {
        if let Ok(runtime) = Handle::try_current()
            && let Ok(turn) = Arc::clone(&self.turn).try_lock_owned()
        {
            let callback = Arc::clone(self);
            let mut calling = Box::pin(async move {
                _ = callback.call().await;
                drop(turn);
            });
            // Tokio's budget could make a callback yield that has its token at hand.
            if tokio::task::unconstrained(&mut calling).now_or_never().is_none() {
                runtime.spawn(calling);
            }
        }
        self.latest.lock().clone()
    }
}

async fn in_time(
    reading: impl Future<Output = Result<String, Problem>>,
) -> Result<String, Problem> {
    timeout(TIME_TO_READ, reading).await.map_err(|_| unusable("it did not come in time"))?
}

fn filled(value: String) -> Result<String, Problem> {
    if value.is_empty() { Err(unusable("it is empty")) } else { Ok(value) }
}

fn read(path: &Path) -> Result<String, Problem> {
    // A pipe could be read only once, and opening one can block for ever.
    if path.metadata().is_ok_and(|it| !it.is_file()) {
        return Err(unusable(format_args!("{} is not a regular file", path.display())));
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| unusable(format_args!("{}: {error}", path.display())))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        Err(unusable(format_args!("{} is too long to be one", path.display())))
    } else {
        filled(decode(&bytes).trim().to_owned())
    }
}

pub(super) fn unusable(cause: impl fmt::Display) -> Problem {
    Problem::new(ProblemKind::Unreachable, format!("the credential cannot be used: {cause}"))
}

impl From<&str> for Secret {
    fn from(value: &str) -> Self {
        Self {
            source: SecretSource::Literal(value.into()),
            identity: Digest::of(["literal", value]),
        }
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
