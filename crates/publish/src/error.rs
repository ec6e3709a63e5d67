//! Why nothing could be published.

use std::io;
use std::path::{Path, PathBuf};

use agent_locus_core::{Problem, printable};

/// Why nothing could be published.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The manifest, or a file that it names, has a mistake.
    #[error("{}, line {line}: {}", path.display(), printable(reason))]
    Manifest {
        /// The manifest.
        path: PathBuf,
        /// Counted from 1.
        line: usize,
        /// What is wrong.
        reason: String,
    },
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Going on would expose a private key, overwrite someone else's file, or make clients refuse the agents.
    #[error("{0}")]
    Unsafe(String),
    /// A server could not be asked, or a signature could not be made.
    #[error("{}", .0.message)]
    Failed(#[from] Problem),
}

impl Error {
    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }
}
