//! A DNS forwarder and authority that acts on the EDNS agent hint.
//!
//! For a query with a hint, it leaves the agents that the hint does not want out of a domain's index
//! and out of SVCB record sets. Any other query gets what the upstream server or the zone file has.
//!
//! ```no_run
//! use agent_locus_dns::{Options, Server};
//! use agent_locus_net::{NetworkSettings, Transport};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let transport = Transport::new(NetworkSettings::default())?;
//! let server = Server::bind(Options::new("127.0.0.1:5353".parse()?), &transport).await?;
//! server.run().await;
//! # Ok(())
//! # }
//! ```
//!
//! | Module | Its job |
//! |---|---|
//! | `transport` | UDP and TCP |
//! | `handler` | What each client may ask for, and `admission`, its share of the pending queries |
//! | `resolver` | Answers from the `cache`, the `zone` files and the upstream servers |
//! | `narrow` | Applies a hint to records, with no I/O. `agent_records` fetches the ones that it needs |
//! | `wire` | Queries from bytes, and replies to bytes |

mod admission;
mod agent_records;
mod cache;
mod error;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod handler;
mod lookup;
mod narrow;
mod options;
mod resolver;
mod server;
mod transport;
mod wire;
mod zone;

pub use error::Error;
pub use options::{ClientRange, Options, ZoneFile};
pub use server::Server;

/// What the lab's DNS server shares with this one. It is no part of the stable interface.
#[doc(hidden)]
pub mod support {
    pub use crate::narrow::narrow;
    pub use crate::zone::tree::{End, RecordTree, service_target};
}
