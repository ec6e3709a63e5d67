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
mod made_card;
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
    pub use crate::made_card::{made_a2a_card, made_card};
    pub use crate::sources::a2a::signature::card_payloads;
    pub use crate::sources::a2a::skills::named as a2a_skill;
    pub use crate::sources::aid::record::{has_key as has_aid_key, is_aid_like};
    pub use crate::sources::mcp_dns::records::is_mcp as is_mcp_record;
    #[cfg(feature = "probe")]
    pub use crate::sources::mcp_probe::sender::McpRouter;
    #[cfg(feature = "probe")]
    pub use crate::sources::mcp_probe::session::{McpList, McpListResult, McpSession};
    pub use crate::sources::openapi::request::{InvalidArgument, operation_request};
    pub use crate::sources::openapi::syntax::whole_document;
    pub use crate::stray_records::{StrayRecords, is_unanswered_guess};

    /// DNS-AID's records, for the crates that write and serve them.
    pub mod dns_aid {
        pub use crate::sources::dns_aid::names::is_agent_name;
        pub use crate::sources::dns_aid::params::{
            BAP, CAP, CAP_SHA256, POLICY, REALM, SIG, signed_digest,
        };
        pub use crate::sources::dns_aid::selection::Selectable;

        /// The TXT record that lists a domain's agents.
        pub mod index {
            pub use crate::sources::dns_aid::index::{MAX_ENTRIES, entries, entry, write};
        }
    }
}
