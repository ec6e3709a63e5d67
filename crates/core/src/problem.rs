//! What went wrong with one part of a discovery.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{SourceId, printable};

const MAX_MESSAGE_BYTES: usize = 1024;

/// One thing that went wrong. It spoils only itself: the rest of the answer stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Problem {
    /// The source that met it, or [`SourceId::LOCUS`].
    pub source: SourceId,
    /// What sort of problem it is.
    pub kind: ProblemKind,
    /// The cause in words, safe to print.
    #[serde(deserialize_with = "read_message")]
    pub message: String,
    /// The HTTP status, if the problem is that a server answered with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
}

impl Problem {
    /// A problem whose message is cut short and has its control characters escaped.
    ///
    /// A [`Source`](crate::Source) need not name itself: that is filled in when it answers.
    pub fn new(kind: ProblemKind, message: impl AsRef<str>) -> Self {
        Self {
            source: SourceId::LOCUS,
            kind,
            message: fit_to_print(message.as_ref()),
            status: None,
        }
    }

    /// A problem of the kind [`Http`](ProblemKind::Http), for a reply with this status.
    pub fn http(status: u16, message: impl AsRef<str>) -> Self {
        Self { status: Some(status), ..Self::new(ProblemKind::Http, message) }
    }

    /// The same problem, with what it concerns put before the message.
    #[must_use]
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: fit_to_print(&format!("{subject}: {}", self.message)), ..self }
    }
}

/// Someone else's text, cut and escaped as it may go into a message.
pub fn fit_to_print(message: &str) -> String {
    printable(&message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]).into_owned()
}

/// A store or an export is no more to be trusted with a terminal than a publisher is.
fn read_message<'de, D: serde::Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    String::deserialize(from).map(|message| fit_to_print(&message))
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {}", self.source, self.kind, self.message)
    }
}

impl std::error::Error for Problem {}

/// The sorts of [`Problem`]. Their names are fixed, so they can label metrics.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub enum ProblemKind {
    /// No answer came in time.
    Timeout,
    /// A DNS server failed or refused, or none could be reached.
    Dns,
    /// A connection or TLS handshake failed.
    Unreachable,
    /// An HTTP server gave an error status, or redirected too often.
    Http,
    /// A record or document is meant for us, but breaks its format.
    Malformed,
    /// What was served is something else altogether, such as a home page at a card's path.
    NotAnAgent,
    /// A limit on size or count was passed.
    TooLarge,
    /// The address policy forbids an address or URL.
    Forbidden,
    /// The evidence contradicts the data, as when a digest does not match.
    Tampered,
    /// The data or the query calls for a check that could not be made.
    Unverified,
    /// A key has vanished or changed, or a version has dropped, since it was pinned.
    Downgrade,
    /// A name mixes scripts, or could pass for another.
    Homograph,
    /// The publisher has announced that the agent will end, or uses an outdated form.
    Deprecated,
    /// Something is listed, but nothing is published where the listing points.
    Missing,
    /// The store could not be read or written.
    Store,
    /// A fault in a source's own code.
    Internal,
    /// A signature or a certificate will soon expire. Only a publisher's check reports this.
    Expiring,
}
