//! The DNS server: records in a zone, seen through an optional cache and an optional hint filter.

mod controls;
mod dnssec;
mod handler;
mod hints;
mod name;
mod query;
mod record;
mod resolver;
mod resolver_cache;
mod svcb;
mod zone;

pub use controls::{Dns, DnsFault};
pub use dnssec::DnssecFault;
pub(crate) use handler::Handler;
pub use hickory_server::proto::rr::RecordType;
pub use hints::HintMode;
pub(crate) use name::normalise;
pub use query::{DnsQuery, Transport};
pub(crate) use record::DEFAULT_TTL;
pub use record::Record;
pub use svcb::Svcb;
