//! The cold path of agent-locus: a source per convention, and search by capability.
//!
//! The [`default_sources`] look through one tenant's network. They keep no answer: a source says how
//! long its answer stays fresh, and caching is left to its caller. With the `search` feature, a
//! `Finder` asks registries side by side and ranks what they list.
//!
//! ```no_run
//! use std::{sync::Arc, time::Duration};
//!
//! use agent_locus_core::{AddressPolicy, Clock, Request, SystemClock, store::Shelf};
//! use agent_locus_net::{Network, NetworkSettings, Transport};
//! use agent_locus_search::default_sources;
//!
//! # async fn example(shelf: Arc<dyn Shelf>) -> Result<(), Box<dyn std::error::Error>> {
//! let transport = Transport::new(NetworkSettings::default())?;
//! let network = Network::new(&transport, AddressPolicy::default(), shelf);
//!
//! let request = Request::new("example.com".parse()?, SystemClock.now(), Duration::from_secs(10));
//! for source in default_sources(&network) {
//!     println!("{}: {:?}", source.id(), source.look_up(&request).await);
//! }
//! # Ok(())
//! # }
//! ```

#[cfg(feature = "search")]
mod allow_list;
mod configured;
mod custom;
pub mod dcv;
#[cfg(feature = "search")]
mod finder;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "search")]
mod hit;
mod inspect;
mod json;
#[cfg(feature = "search")]
mod rank;
#[cfg(feature = "search")]
mod registries;
#[cfg(feature = "search")]
mod semantic;
mod sources;
mod stray_records;

#[cfg(feature = "search")]
pub use allow_list::{AllowList, Approval, ListLocation, ListSnapshot};
pub use configured::{ConfiguredAgent, configured_probe, configured_source, vetted_source};
pub use custom::custom_source;
#[cfg(feature = "search")]
pub use finder::Finder;
#[cfg(feature = "search")]
pub use hit::{Hit, Hits};
pub use inspect::{inspect, inspect_with_keys};
#[cfg(feature = "search")]
pub use rank::Unit;
#[cfg(feature = "search")]
pub use registries::registry::{InvalidRegistry, Registry};
pub use sources::openapi::operation::Operation;
pub use sources::{Inspection, default_sources};

/// What the other crates share with the sources. It is no part of the stable interface.
#[doc(hidden)]
pub mod support {
    #[cfg(feature = "search")]
    pub use crate::allow_list::record_names;
    pub use crate::configured::is_configured_source;
    pub use crate::sources::a2a::skills::named as a2a_skill;
    #[cfg(feature = "probe")]
    pub use crate::sources::mcp_probe::sender::McpRouter;
    #[cfg(feature = "probe")]
    pub use crate::sources::mcp_probe::session::{McpList, McpListResult, McpSession};
    pub use crate::sources::openapi::request::{InvalidArgument, operation_request};
    pub use crate::stray_records::{StrayRecords, is_unanswered_guess};
}
