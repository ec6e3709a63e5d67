//! A question as it is sent, and telling its reply from any other message.

use std::io;

use agent_locus_core::{Problem, ProblemKind};
use hickory_resolver::proto::op::{Edns, Header, Message, MessageType, Query, ResponseCode};
use hickory_resolver::proto::serialize::binary::{BinDecodable, BinDecoder};

use super::WireHint;
use super::dnssec::Checker;
use crate::internal;

/// The most that crosses the internet without being fragmented.
pub const UDP_PAYLOAD: u16 = 1232;

/// A query's RD, DO, CD and AD bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flags {
    pub recursion_desired: bool,
    pub dnssec_ok: bool,
    pub checking_disabled: bool,
    pub authentic_data: bool,
}

/// Those of an ordinary look-up.
impl Default for Flags {
    fn default() -> Self {
        Checker::Nobody.into()
    }
}

impl From<Checker> for Flags {
    fn from(checker: Checker) -> Self {
        Self {
            recursion_desired: true,
            dnssec_ok: checker != Checker::Nobody,
            checking_disabled: checker == Checker::Ourselves,
            authentic_data: checker == Checker::Resolver,
        }
    }
}

pub(super) struct Question {
    message: Message,
    pub(super) bytes: Vec<u8>,
}

/// A reply to our question, whose records have not been read yet.
pub(super) struct RawReply {
    pub(super) bytes: Vec<u8>,
    pub(super) is_truncated: bool,
    pub(super) code: ResponseCode,
}

impl RawReply {
    /// Whether the server could not make sense of the query, as one that lacks EDNS cannot.
    pub(super) fn is_not_understood(&self) -> bool {
        matches!(self.code, ResponseCode::FormErr | ResponseCode::NotImp)
    }

    pub(super) fn parse(&self) -> Result<Message, Problem> {
        Message::from_vec(&self.bytes).map_err(|error| {
            let message = format!("the reply has a malformed record: {error}");
            Problem::new(ProblemKind::Malformed, message)
        })
    }
}

impl Question {
    pub(super) fn new(
        query: &Query,
        hint: Option<&WireHint>,
        flags: Flags,
    ) -> Result<Self, Problem> {
        let mut edns = Edns::new();
        edns.set_max_payload(UDP_PAYLOAD).set_dnssec_ok(flags.dnssec_ok);
        if let Some(hint) = hint {
            edns.options_mut().insert(hint.option());
        }
        let mut message = Message::query();
        message.metadata.recursion_desired = flags.recursion_desired;
        message.metadata.checking_disabled = flags.checking_disabled;
        message.metadata.authentic_data = flags.authentic_data;
        message.add_query(query.clone()).set_edns(edns);
        Ok(Self { bytes: message.to_vec().map_err(internal)?, message })
    }

    /// The same question, for a server that does not understand EDNS (RFC 6891, section 7).
    pub(super) fn without_edns(&self) -> Result<Self, Problem> {
        let mut message = self.message.clone();
        message.edns = None;
        // A late reply to the first form must not be taken for the reply to this one.
        message.metadata.id = Message::query().id;
        Ok(Self { bytes: message.to_vec().map_err(internal)?, message })
    }

    pub(super) fn id(&self) -> u16 {
        self.message.id
    }

    pub(super) fn accept(&self, bytes: &[u8]) -> io::Result<RawReply> {
        self.recognise(bytes).ok_or_else(|| io::Error::other("it answered another question"))
    }

    /// Only a reply that repeats our id and question counts. An error may leave the question out.
    pub(super) fn recognise(&self, bytes: &[u8]) -> Option<RawReply> {
        let mut decoder =
            BinDecoder::new(Some(bytes).filter(|it| it.starts_with(&self.id().to_be_bytes()))?);

        let Header { metadata, counts } = Header::read(&mut decoder).ok()?;
        let queries = Message::read_queries(&mut decoder, counts.queries.into()).ok()?;
        let is_error =
            !matches!(metadata.response_code, ResponseCode::NoError | ResponseCode::NXDomain);
        let is_ours = metadata.message_type == MessageType::Response
            && (queries == self.message.queries || (queries.is_empty() && is_error));
        is_ours.then(|| RawReply {
            bytes: bytes.into(),
            is_truncated: metadata.truncation,
            code: metadata.response_code,
        })
    }
}
