//! What the log keeps of a DNS query.

use super::RecordType;

/// A query that reached the lab.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DnsQuery {
    /// The name asked about, in lower case and without the final dot.
    pub name: String,
    /// The type asked for.
    pub record_type: RecordType,
    /// How the query came.
    pub transport: Transport,
    /// The port that it came from.
    pub source_port: u16,
    /// The data of its agent-hint option (65430), undecoded.
    pub hint: Option<Vec<u8>>,
    /// Its DO bit, which asks for DNSSEC records.
    pub dnssec_ok: bool,
    /// Its CD bit, which asks a resolver not to validate.
    pub checking_disabled: bool,
}

/// What carried a DNS query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// A datagram.
    Udp,
    /// A connection.
    Tcp,
}
