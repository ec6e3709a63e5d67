//! Where answers and skills are kept, and opening that.

use std::path::PathBuf;
use std::sync::Arc;

use agent_locus_cache::{Export, SledStore};
use agent_locus_core::store::Store;
use agent_locus_search::NetworkSettings;

use crate::{Builder, Error};

pub(super) enum Backing {
    None,
    /// A folder, or the URL of a server.
    Location(PathBuf),
    Custom(Arc<dyn Store>),
    Seed(PathBuf),
}

impl Builder {
    /// Keeps answers and skills in `folder`, which other processes may share. With the feature `redis`,
    /// it may be a `redis://` or `rediss://` URL, which other hosts may share too.
    ///
    /// If it cannot be used, that is a warning and a [`Problem`](crate::Problem), and discovery goes on.
    pub fn store(self, folder: impl Into<PathBuf>) -> Self {
        Self { backing: Backing::Location(folder.into()), ..self }
    }

    /// Keeps answers and skills in a store of your own.
    pub fn store_with(self, store: impl Store) -> Self {
        Self { backing: Backing::Custom(Arc::new(store)), ..self }
    }

    /// Keeps everything in memory only.
    pub fn no_store(self) -> Self {
        Self { backing: Backing::None, ..self }
    }

    /// In place of a store, starts with the skills in an [`Export`] file and writes nothing.
    /// This is for a read-only file system.
    pub fn seed(self, export: impl Into<PathBuf>) -> Self {
        Self { backing: Backing::Seed(export.into()), ..self }
    }

    /// Limits the records in the [`store`](Self::store) folder. The default is 1 GiB.
    pub fn store_bytes(self, bytes: u64) -> Self {
        Self { store_bytes: Some(bytes), ..self }
    }
}

impl Backing {
    pub(super) fn open(
        self,
        store_bytes: Option<u64>,
        network: &NetworkSettings,
    ) -> Result<(Option<Arc<dyn Store>>, Export), Error> {
        let store: Arc<dyn Store> = match self {
            Self::None => return Ok((None, Export::default())),
            Self::Seed(file) => {
                let unusable = |cause: &dyn std::fmt::Display| {
                    Error::setting("seed", format!("{}: {cause}", file.display()))
                };
                let bytes = std::fs::read(&file).map_err(|error| unusable(&error))?;
                return Ok((None, Export::parse(&bytes).map_err(|error| unusable(&error))?));
            }
            Self::Location(url) if url.to_string_lossy().contains("://") => {
                server(&url.to_string_lossy(), network)?
            }
            Self::Location(folder) if folder.as_os_str().is_empty() => {
                return Err(Error::setting("store", "it must be the path of a folder"));
            }
            Self::Location(folder) => {
                Arc::new(store_bytes.into_iter().fold(SledStore::new(folder), SledStore::capacity))
            }
            Self::Custom(store) => store,
        };
        Ok((Some(store), Export::default()))
    }
}

#[cfg(feature = "redis")]
fn server(url: &str, network: &NetworkSettings) -> Result<Arc<dyn Store>, Error> {
    let roots = network.root_certificates.join(&b'\n');
    let store = crate::store::RedisStore::new(url, Some(&roots[..]).filter(|pem| !pem.is_empty()));
    match store {
        Ok(store) => Ok(Arc::new(store)),
        Err(crate::store::StoreError::Unavailable(why)) => Err(Error::setting("store", why)),
        Err(error) => Err(error.into()),
    }
}

#[cfg(not(feature = "redis"))]
fn server(_: &str, _: &NetworkSettings) -> Result<Arc<dyn Store>, Error> {
    Err(Error::setting("store", "it must be the path of a folder; a URL needs the feature `redis`"))
}
