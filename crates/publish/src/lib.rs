//! From one manifest to the DNS records and documents that publish a domain's agents.
//!
//! ```no_run
//! use agent_locus_core::{Clock, SystemClock};
//! use agent_locus_publish::{Manifest, Publication};
//!
//! let manifest = Manifest::read("agents.toml")?;
//! let publication = Publication::write(&manifest, "out", SystemClock.now())?;
//! for note in publication.notes() {
//!     eprintln!("{note}");
//! }
//! # Ok::<(), agent_locus_publish::Error>(())
//! ```
//!
//! Reading a manifest and writing a publication block, since they work on files.

mod documents;
mod draft;
mod error;
mod folder;
mod keys;
mod manifest;
mod nsupdate;
mod probe;
mod publication;
mod records;
mod safety;
mod signer;

pub use error::Error;
pub use keys::generate_key;
pub use manifest::Manifest;
pub use nsupdate::Update;
pub use publication::Publication;

/// What the lab shares with this crate. It is no part of the stable interface.
#[doc(hidden)]
pub mod support {
    pub use crate::records::service::{ServiceRecord, pin_of};
}
