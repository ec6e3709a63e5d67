//! What can go wrong in setting up a lab.

/// A lab could not start, or was given something that it cannot serve.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A loopback port could not be opened.
    #[error("cannot listen on loopback: {0}")]
    Listen(#[from] std::io::Error),
    /// The throw-away certificate authority could not be made.
    #[error("cannot make a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    /// TLS could not be configured.
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    /// A key or a signature could not be made.
    #[error("cannot make a key or a signature")]
    Signing,
    /// The text is not an ASCII DNS name.
    #[error("{0:?} is not a DNS name")]
    InvalidName(String),
    /// The record has no wire form. [`Record::raw`](crate::Record::raw) serves malformed data.
    #[error("cannot encode the record: {0}")]
    InvalidRecord(String),
    /// The text is not a URL with a host.
    #[error("{0:?} is not a URL with a host")]
    InvalidUrl(String),
    /// The number is not the status of a final HTTP response.
    #[error("{0} is not a final HTTP status (200 to 999)")]
    InvalidStatus(u16),
    /// The header of this name has an illegal name or value.
    #[error("the header {0:?} has an illegal name or value")]
    InvalidHeader(String),
    /// The name has not been given to [`Dns::sign`](crate::Dns::sign), nor has one beneath it.
    #[error("{0:?} is not a signed zone")]
    NotSigned(String),
    /// No such agent is published.
    #[error("no agent {name:?} is published under {domain}")]
    UnknownAgent {
        /// The domain that was searched.
        domain: String,
        /// The name that it lacks.
        name: String,
    },
}
