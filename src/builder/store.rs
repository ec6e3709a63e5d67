//! Choosing and opening the store.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use agent_locus_cache::{Export, SledStore};
use agent_locus_core::Digest;
use agent_locus_core::store::Store;
use agent_locus_net::NetworkSettings;

use crate::settings::Provenance;
use crate::{Builder, Error};

const MISTYPED_URL: &str = "it looks like a mistyped URL, and is not shown in case it holds a password; \
    write redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or create the folder first if it is one";

#[derive(Default)]
pub(super) enum StoreChoice {
    #[default]
    None,
    /// A folder, or the URL of a server.
    Location(PathBuf),
    Custom(Arc<dyn Store>),
    Seed(PathBuf),
}

impl Builder {
    /// Keeps answers and skills in `folder`, which other processes may share. With the feature `redis`,
    /// it may be a `redis://` or `rediss://` URL, which other hosts may share too.
    /// A path that looks like a mistyped URL is an error, which does not quote it.
    ///
    /// If it cannot be used, that is a warning and a [`Problem`](crate::Problem), and discovery goes on.
    pub fn store(self, folder: impl Into<PathBuf>) -> Self {
        self.choose_store(StoreChoice::Location(folder.into()))
    }

    /// Keeps answers and skills in a store of your own.
    pub fn store_with(self, store: impl Store) -> Self {
        self.choose_store(StoreChoice::Custom(Arc::new(store)))
    }

    /// Keeps everything in memory only.
    pub fn no_store(self) -> Self {
        self.choose_store(StoreChoice::None)
    }

    /// In place of a store, starts with the skills in an [`Export`] file and writes nothing.
    /// This is for a read-only file system.
    pub fn seed(self, export: impl Into<PathBuf>) -> Self {
        self.choose_store(StoreChoice::Seed(export.into()))
    }

    /// Says where the store or the seed that was just chosen is written down.
    pub(crate) fn store_from(self, provenance: Provenance) -> Self {
        Self { store_provenance: Some(provenance), ..self }
    }

    fn choose_store(self, store: StoreChoice) -> Self {
        Self { store, store_provenance: None, ..self }
    }

    /// The store, and the skills to start with.
    pub(super) fn open_store(&self) -> Result<(Option<Arc<dyn Store>>, Export), Error> {
        let opened = match &self.store {
            StoreChoice::None => Ok((None, Export::default())),
            StoreChoice::Seed(file) => read_seed(file).map(|seed| (None, seed)),
            StoreChoice::Custom(store) => Ok((Some(Arc::clone(store)), Export::default())),
            StoreChoice::Location(location) => {
                self.store_at(location).map(|store| (Some(store), Export::default()))
            }
        };
        opened.map_err(|error| match &self.store_provenance {
            Some(provenance) => provenance.attribute(error),
            None => error,
        })
    }

    fn store_at(&self, location: &Path) -> Result<Arc<dyn Store>, Error> {
        let text = location.to_string_lossy();
        if text.contains("://") {
            return server(&text, &self.network, &self.host_name);
        }
        if resembles_url(location) {
            return Err(Error::setting("store", MISTYPED_URL));
        }
        if text.is_empty() {
            return Err(Error::setting("store", "it must be the path of a folder"));
        }
        let mut store = SledStore::new(location);
        if let Some(bytes) = self.limits.store_bytes {
            store = store.capacity(bytes);
        }
        Ok(Arc::new(store))
    }
}

impl StoreChoice {
    /// Where the store is, as far as can be told. All stores of a caller's own count as one.
    pub(super) fn identity(&self) -> Option<Digest> {
        match self {
            Self::None | Self::Seed(_) => None,
            Self::Location(path) => Some(Digest::of([path.as_os_str().as_encoded_bytes()])),
            Self::Custom(_) => Some(Digest::default()),
        }
    }
}

/// A URL, or what may be one, is not shown, since it may hold a password.
impl fmt::Debug for StoreChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("None"),
            Self::Custom(_) => f.write_str("Custom"),
            Self::Location(path) | Self::Seed(path) if may_be_url(path) => f.write_str("Url"),
            Self::Location(folder) => f.debug_tuple("Folder").field(folder).finish(),
            Self::Seed(file) => f.debug_tuple("Seed").field(file).finish(),
        }
    }
}

fn read_seed(file: &Path) -> Result<Export, Error> {
    if may_be_url(file) {
        return Err(Error::setting("seed", "it must be the path of a file, not a URL"));
    }
    let unusable =
        |cause: &dyn fmt::Display| Error::setting("seed", format!("{}: {cause}", file.display()));
    let bytes = std::fs::read(file).map_err(|error| unusable(&error))?;
    Export::parse(&bytes).map_err(|error| unusable(&error))
}

fn may_be_url(path: &Path) -> bool {
    path.to_string_lossy().contains("://") || resembles_url(path)
}

/// Whether `path` is more likely a server's address than a name for the file system. A folder may
/// have been put before it, as for any relative path.
fn resembles_url(path: &Path) -> bool {
    let has_scheme = path.components().any(|part| {
        let part = part.as_os_str().to_string_lossy().to_ascii_lowercase();
        ["redis:", "rediss:", "valkey:", "valkeys:"].iter().any(|scheme| {
            part.trim_start_matches(|c: char| !c.is_ascii_alphanumeric()).starts_with(scheme)
        })
    });
    let has_marks = |path: &Path| {
        let parts = path.components().filter(|part| !matches!(part, Component::Prefix(_)));
        let text = parts.collect::<PathBuf>().to_string_lossy().to_ascii_lowercase();
        (text.contains('@') && text.contains(':'))
            || [":6379", ":6380", "password=", "pass="].iter().any(|mark| text.contains(mark))
    };
    // Folders that exist may have any name, so only the part that would be created is judged.
    let new_part = || {
        let existing = path.ancestors().find(|ancestor| ancestor.exists());
        existing.and_then(|existing| path.strip_prefix(existing).ok()).unwrap_or(path)
    };
    let text = path.to_string_lossy().to_ascii_lowercase();
    let lacks_colon = ["redis//", "rediss//", "valkey//", "valkeys//"]
        .iter()
        .any(|scheme| text.trim_start().starts_with(scheme));
    has_scheme || lacks_colon || (has_marks(path) && has_marks(new_part()))
}

#[cfg(feature = "redis")]
fn server(url: &str, network: &NetworkSettings, host_name: &str) -> Result<Arc<dyn Store>, Error> {
    let roots = network.root_certificates.join(&b'\n');
    let store = crate::store::RedisStore::new(url, Some(&roots[..]).filter(|pem| !pem.is_empty()));
    match store {
        Ok(store) => Ok(Arc::new(store.host_name(host_name))),
        Err(crate::store::StoreError::Unavailable(why)) => Err(Error::setting("store", why)),
        Err(error) => Err(error.into()),
    }
}

#[cfg(not(feature = "redis"))]
fn server(_: &str, _: &NetworkSettings, _: &str) -> Result<Arc<dyn Store>, Error> {
    Err(Error::setting("store", "it must be the path of a folder; a URL needs the feature `redis`"))
}
