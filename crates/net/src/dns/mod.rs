//! The one DNS client.
//!
//! hickory reads and writes the messages, but its connection pool does not carry them. The pool
//! merges equal questions whatever their options, drops the options of negative replies, opens a
//! socket for each retransmission, and waits out a reply that it cannot parse as if none had come.

mod addresses;
mod channel;
mod config;
mod congestion;
mod dnssec;
mod exchange;
mod hint;
mod hint_probe;
mod hosts;
mod last_good;
mod lookup;
mod question;
mod reloading;
mod reply_check;
mod resolver;
mod search_list;
mod server;
mod servers;
mod system;
mod udp;
mod upstream;
mod validity;

pub(crate) use addresses::{Addresses, is_localhost};
pub(crate) use config::DnsConfig;
pub(crate) use dnssec::{Dnssec, ValidationContext};
pub(crate) use hint::WireHint;
pub use hint_probe::{HintProbe, Hop, Reaction};
pub use lookup::{Lookup, Records, Txt, is_in_domain, spelling};
pub use question::{Flags, UDP_PAYLOAD};
pub(crate) use resolver::{Reply, Resolver};
pub use server::DnsServer;
pub use upstream::Upstream;
pub use validity::{Proof, Validity};
