//! A client's query.

use agent_locus_core::Hint;
use agent_locus_edns::{OPTION_CODE, decode_hint};
use agent_locus_net::dns::{Flags, UDP_PAYLOAD};
use hickory_resolver::proto::op::{
    Edns, Header, Message, MessageType, Metadata, OpCode, Query, ResponseCode,
};
use hickory_resolver::proto::rr::RecordType;
use hickory_resolver::proto::rr::rdata::opt::EdnsOption;
use hickory_resolver::proto::serialize::binary::BinDecodable as _;

use super::HEADER_BYTES;
use crate::transport::Protocol;

const TYPE_AND_CLASS_BYTES: usize = 4;

/// A query that can be answered.
pub(crate) struct Request {
    pub(super) id: u16,
    pub(crate) query: Query,
    /// The question as it was sent. Some clients check that its case comes back unchanged.
    pub(super) question: Box<[u8]>,
    pub(crate) flags: Flags,
    /// `None` if it is malformed, too.
    pub(crate) hint: Option<Hint>,
    pub(super) has_edns: bool,
    pub(super) max_reply_bytes: usize,
}

impl Request {
    /// The query in `bytes`, or else the error to send back, if any.
    pub(crate) fn read(bytes: &[u8], protocol: Protocol) -> Result<Self, Option<Vec<u8>>> {
        let header = Header::from_bytes(bytes).map_err(|_| None)?;
        // To answer a reply could start a loop between two servers.
        if header.metadata.message_type == MessageType::Response {
            return Err(None);
        }
        let reject = |code, message| Err(rejection(&header.metadata, code, message));
        if header.metadata.op_code != OpCode::Query {
            return reject(ResponseCode::NotImp, None);
        }
        let counts = header.counts;
        if (counts.queries, counts.answers) != (1, 0)
            || counts.authorities > 1
            || counts.additionals > 2
        {
            return reject(ResponseCode::FormErr, None);
        }
        let (Some(question), Ok(mut message)) = (question_in(bytes), Message::from_vec(bytes))
        else {
            return reject(ResponseCode::FormErr, None);
        };
        if message.version() > 0 {
            return reject(ResponseCode::BADVERS, Some(message));
        }
        if message
            .queries
            .iter()
            .any(|it| matches!(it.query_type, RecordType::AXFR | RecordType::IXFR))
        {
            return reject(ResponseCode::Refused, Some(message));
        }
        let max_reply_bytes = match protocol {
            Protocol::Udp => message.max_payload().min(UDP_PAYLOAD),
            Protocol::Tcp => u16::MAX,
        };
        Ok(Self {
            id: message.id,
            query: message.queries.pop().ok_or(None)?,
            question: question.into(),
            flags: Flags {
                recursion_desired: message.recursion_desired,
                dnssec_ok: message.edns.as_ref().is_some_and(|edns| edns.flags().dnssec_ok),
                checking_disabled: message.checking_disabled,
                authentic_data: message.authentic_data,
            },
            hint: message.edns.as_ref().and_then(hint_in),
            has_edns: message.edns.is_some(),
            max_reply_bytes: max_reply_bytes.into(),
        })
    }
}

/// The bytes of a message's first question, unless its name is compressed.
pub(super) fn question_in(message: &[u8]) -> Option<&[u8]> {
    let mut end = HEADER_BYTES;
    loop {
        match *message.get(end)? {
            0 => return message.get(HEADER_BYTES..end + 1 + TYPE_AND_CLASS_BYTES),
            length @ ..64 => end += 1 + usize::from(length),
            _ => return None,
        }
    }
}

fn hint_in(edns: &Edns) -> Option<Hint> {
    match edns.option(OPTION_CODE.into())? {
        EdnsOption::Unknown(_, data) => decode_hint(data).ok(),
        _ => None,
    }
}

fn rejection(metadata: &Metadata, code: ResponseCode, query: Option<Message>) -> Option<Vec<u8>> {
    let mut reply = Message::error_msg(metadata.id, metadata.op_code, code);
    reply.metadata.recursion_desired = metadata.recursion_desired;
    if let Some(query) = query {
        reply.queries = query.queries;
        reply.edns = query.edns.map(|_| Edns::new().set_max_payload(UDP_PAYLOAD).clone());
    }
    reply.to_vec().ok()
}
