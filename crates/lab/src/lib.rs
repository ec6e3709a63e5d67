//! A small internet on loopback, for testing agent discovery.
//!
//! A [`Lab`] runs a real DNS server and a real web server on `127.0.0.1`, on ports that the system
//! picks. Its world starts empty and can be changed while clients are using it.
//!
//! ```
//! use agent_locus_lab::{DnsAidAgent, DnsFault, Lab, OldEndpoint};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), agent_locus_lab::Error> {
//! let lab = Lab::start().await?;
//! let endpoint = lab.publish("shop.test", DnsAidAgent::new("billing", "a2a").realm("prod"))?;
//! assert_eq!(endpoint, "https://agents.shop.test/billing");
//!
//! // A client needs three settings: where to ask, whom to trust, and what to dial for port 443.
//! let (dns_server, root_certificate, port) = (lab.dns_addr(), lab.ca_pem(), lab.https_port());
//!
//! lab.move_agent("shop.test", "billing", "new.shop.test", OldEndpoint::Gone)?;
//! lab.dns().fail("billing.shop.test", DnsFault::ServFail)?;
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Publish, move and withdraw whole agents | [`Lab::publish`] and its neighbours |
//! | Run an agent that answers calls or proves its key | [`a2a`], [`mcp`] and [`aid`] |
//! | Run a registry to search | [`registries`] |
//! | Sign zones, records and cards | [`Dns::sign`] and [`SigningKey`] |
//! | Set records, break or watch DNS, act as a caching or hint-aware resolver | [`Lab::dns`] |
//! | Serve documents, break or watch HTTP | [`Lab::web`] |
//! | Put two events in a chosen order without sleeping | [`Hold`] |
//! | Go through a proxy, encrypted DNS or mutual TLS | [`Lab::open_proxy`] and its neighbours |
//! | Stage an outage | [`Lab::stop`] and [`Lab::restart`] |
//!
//! Zones that are [signed](Dns::sign) deny names with NSEC records, never NSEC3.

pub mod a2a;
pub mod aid;
mod control;
mod dns;
mod error;
mod front;
mod lab;
pub mod mcp;
mod publish;
pub mod registries;
mod servers;
mod web;

pub use control::Hold;
pub use dns::{
    Dns, DnsFault, DnsQuery, DnssecFault, HintMode, Record, RecordType, Svcb, Transport,
};
pub use error::Error;
pub use front::Front;
pub use lab::Lab;
pub use publish::{DnsAidAgent, OldEndpoint, SigningKey};
pub use web::{HttpFault, HttpRequest, Response, Web};
