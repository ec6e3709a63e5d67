//! Why a server could not start, or could not stop cleanly.

use std::io;

use crate::ListenAddress;

/// Why a server could not start, or could not stop cleanly.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings cannot be used, or the store could not be written.
    #[error(transparent)]
    Locus(#[from] agent_locus::Error),
    /// The address cannot be listened on.
    #[error("cannot listen on {address}")]
    Listen {
        /// The address that was asked for.
        address: ListenAddress,
        /// What the system said.
        source: io::Error,
    },
    /// An option cannot be used.
    #[error("{0}")]
    Options(String),
    /// The configuration would be unsafe, or one of its tokens or files cannot be used.
    #[error("{0}")]
    Config(String),
    /// A thread could not be started.
    #[error("cannot start a thread")]
    Thread(#[source] io::Error),
}
