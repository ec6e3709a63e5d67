//! A reply, kept as bytes, so that a client gets exactly the records that the upstream server gave.
//!
//! Writing it for a client changes only what belongs to that client: the id, the case of the question,
//! a few flags, the TTLs and the OPT record.

use std::time::Duration;

use agent_locus_core::{Echo, Timestamp};
use agent_locus_edns::{OPTION_CODE, decode_echo, encode_echo};
use agent_locus_net::dns::UDP_PAYLOAD;
use bytes::BufMut as _;
use hickory_resolver::proto::op::{Header, Message, OpCode, Query, ResponseCode};
use hickory_resolver::proto::rr::{Name, RecordType};
use hickory_resolver::proto::serialize::binary::{BinDecodable as _, BinDecoder};

use super::request::question_in;
use super::{HEADER_BYTES, Request};

const LONGEST_CACHED: u32 = 24 * 3600;
const LONGEST_ABSENCE_CACHED: u32 = 3600;
/// The EDNS option for extended errors (RFC 8914). It tells a blocked name from an absent one.
const EXTENDED_ERROR: u16 = 15;
const OPT_BYTES: usize = 11;
/// With these, a header, a question and an OPT record always fit in 512 bytes.
const MAX_OPTION_BYTES: usize = 200;

// Where the header has its fields.
const FLAGS_AT: usize = 2;
const RECORD_COUNTS_AT: usize = 6;
// Its flags, and that of an OPT record.
const TRUNCATED: u16 = 0x0200;
const RECURSION_DESIRED: u16 = 0x0100;
const AUTHENTIC_DATA: u16 = 0x0020;
const CHECKING_DISABLED: u16 = 0x0010;
const DNSSEC_OK: u16 = 0x8000;

pub(crate) struct Reply {
    /// The whole message but for its OPT record.
    bytes: Vec<u8>,
    flags: u16,
    /// Of the answer, authority and additional sections.
    counts: [u16; 3],
    additionals_at: usize,
    /// Where each TTL is, and its value when the reply was made.
    ttls: Vec<(u16, u32)>,
    /// The EDNS options to pass on, encoded.
    options: Vec<u8>,
    pub(crate) echo: Option<Echo>,
    code: ResponseCode,
    pub(crate) made_at: Timestamp,
    /// When the oldest data in it was asked for.
    pub(crate) asked_at: Timestamp,
    pub(crate) expires_at: Timestamp,
}

/// One record, with its data unread.
struct RawRecord<'a> {
    record_type: RecordType,
    ttl_at: u16,
    ttl: u32,
    data: &'a [u8],
}

impl Reply {
    /// An upstream server's reply to `query`.
    pub(crate) fn from_upstream(bytes: &[u8], query: &Query, asked_at: Timestamp) -> Self {
        let rewritten = || Self::read(&Message::from_vec(bytes).ok()?.to_vec().ok()?, asked_at);
        Self::read(bytes, asked_at).or_else(rewritten).unwrap_or_else(|| {
            // An error may leave the question out.
            let code = Header::from_bytes(bytes).map(|header| header.metadata.response_code);
            let is_refusal = matches!(code, Ok(ResponseCode::Refused));
            Self::error(
                query,
                if is_refusal { ResponseCode::Refused } else { ResponseCode::ServFail },
            )
        })
    }

    /// `None` if `message` does not fit in one.
    pub(crate) fn from_message(message: &Message, now: Timestamp) -> Option<Self> {
        Self::read(&message.to_vec().ok()?, now).filter(|reply| reply.flags & TRUNCATED == 0)
    }

    pub(crate) fn error(query: &Query, code: ResponseCode) -> Self {
        let mut message = Message::error_msg(0, OpCode::Query, code);
        message.add_query(query.clone());
        let bytes = message.to_vec().unwrap_or_default();
        Self::without_records(bytes, code, Timestamp::default())
    }

    fn without_records(bytes: Vec<u8>, code: ResponseCode, now: Timestamp) -> Self {
        let flags = bytes.get(FLAGS_AT..).and_then(<[u8]>::first_chunk);
        Self {
            flags: flags.map_or(0, |flags| u16::from_be_bytes(*flags)),
            counts: [0; 3],
            additionals_at: bytes.len(),
            bytes,
            ttls: Vec::new(),
            options: Vec::new(),
            echo: None,
            code,
            made_at: now,
            asked_at: now,
            expires_at: now,
        }
    }

    /// `None` unless it has one plain question, and any OPT record comes last and has no error code.
    fn read(bytes: &[u8], now: Timestamp) -> Option<Self> {
        let mut decoder = BinDecoder::new(bytes);
        let Header { metadata, counts } = Header::read(&mut decoder).ok()?;
        decoder.read_slice(question_in(bytes).filter(|_| counts.queries == 1)?.len()).ok()?;
        let head = bytes[..decoder.index()].to_vec();
        let mut reply = Self::without_records(head, metadata.response_code, now);

        let mut lifetime = LONGEST_CACHED;
        let mut has_soa = false;
        let mut end = decoder.index();
        let mut has_opt = false;
        for (section, count) in
            [counts.answers, counts.authorities, counts.additionals].iter().enumerate()
        {
            reply.additionals_at = end;
            for _ in 0..*count {
                let record = RawRecord::read(&mut decoder).filter(|_| !has_opt)?;
                match record.record_type {
                    RecordType::OPT => {
                        has_opt = true;
                        reply.read_options(&record)?;
                        continue;
                    }
                    RecordType::SOA if section == 1 => {
                        has_soa = true;
                        let minimum = u32::from_be_bytes(*record.data.last_chunk()?);
                        lifetime = lifetime.min(minimum).min(LONGEST_ABSENCE_CACHED);
                    }
                    _ => {}
                }
                // A TTL with its top bit set counts as zero (RFC 2181, section 8).
                lifetime = lifetime.min(if record.ttl.cast_signed() < 0 { 0 } else { record.ttl });
                reply.ttls.push((record.ttl_at, record.ttl));
                reply.counts[section] += 1;
                end = decoder.index();
            }
        }
        reply.bytes = bytes[..end].to_vec();

        let may_be_cached = match reply.code {
            ResponseCode::NoError => counts.answers > 0 || has_soa,
            ResponseCode::NXDomain => has_soa,
            _ => false,
        };
        if may_be_cached {
            reply.expires_at = now + Duration::from_secs(lifetime.into());
        }
        Some(reply)
    }

    fn read_options(&mut self, opt: &RawRecord<'_>) -> Option<()> {
        let [extended_code, ..] = opt.ttl.to_be_bytes();
        let mut decoder = BinDecoder::new(opt.data);
        while !decoder.is_empty() {
            let code = decoder.read_u16().ok()?.unverified();
            let length = decoder.read_u16().ok()?.unverified();
            let data = decoder.read_slice(length.into()).ok()?.unverified();
            match code {
                // Its text is left out if it is long.
                EXTENDED_ERROR if data.len() > MAX_OPTION_BYTES / 2 => {
                    self.add_option(code, &data[..2])
                }
                EXTENDED_ERROR => self.add_option(code, data),
                OPTION_CODE if self.echo.is_none() => self.echo = decode_echo(data).ok(),
                _ => {}
            }
        }
        (extended_code == 0).then_some(())
    }

    fn add_option(&mut self, code: u16, data: &[u8]) {
        if self.options.len() + data.len() <= MAX_OPTION_BYTES {
            put_option(&mut self.options, code, data);
        }
    }

    pub(crate) fn is_failure(&self) -> bool {
        !matches!(self.code, ResponseCode::NoError | ResponseCode::NXDomain)
    }

    pub(crate) fn is_fresh(&self, now: Timestamp) -> bool {
        (self.made_at..self.expires_at).contains(&now)
    }

    /// Roughly the memory that it takes.
    pub(crate) fn size(&self) -> usize {
        size_of::<Self>() + self.bytes.len() + size_of_val(&self.ttls[..]) + self.options.len()
    }

    /// The records as they stand at `now`. `None` if one is malformed.
    pub(crate) fn to_message(&self, now: Timestamp) -> Option<Message> {
        let mut bytes = Vec::new();
        self.write_records(self.bytes.len(), self.counts, now, &mut bytes);
        Message::from_vec(&bytes).ok()
    }

    /// The extended errors of `original`, for a reply that is made from it.
    pub(crate) fn keep_options_of(&mut self, original: &Self) {
        self.options.clone_from(&original.options);
    }

    /// Replaces the contents of `out` with the reply to `request`.
    pub(crate) fn write(&self, request: &Request, now: Timestamp, out: &mut Vec<u8>) {
        let echo = self.echo.as_ref().and_then(|echo| encode_echo(echo).ok());
        let option_bytes = self.options.len() + echo.as_ref().map_or(0, |echo| 4 + echo.len());
        let opt_bytes = if request.has_edns { OPT_BYTES + option_bytes } else { 0 };
        let room = request.max_reply_bytes.saturating_sub(opt_bytes);
        let question_end = HEADER_BYTES + request.question.len();

        let mut flags = self.flags_for(request);
        let [answers, authorities, _] = self.counts;
        let (end, mut counts) = if self.bytes.len() <= room {
            (self.bytes.len(), self.counts)
        } else if self.additionals_at <= room && answers > 0 {
            // An answer is whole without its additional records (RFC 2181, section 9).
            (self.additionals_at, [answers, authorities, 0])
        } else {
            flags |= TRUNCATED;
            (question_end, [0; 3])
        };
        counts[2] += u16::from(request.has_edns);

        self.write_records(end, counts, now, out);
        overwrite(out, 0, &request.id.to_be_bytes());
        overwrite(out, FLAGS_AT, &flags.to_be_bytes());
        overwrite(out, HEADER_BYTES, &request.question);
        if request.has_edns {
            out.put_u8(0);
            out.put_u16(RecordType::OPT.into());
            out.put_u16(UDP_PAYLOAD);
            out.put_u32(if request.flags.dnssec_ok { DNSSEC_OK.into() } else { 0 });
            out.put_u16(option_bytes as u16);
            out.put_slice(&self.options);
            if let Some(echo) = &echo {
                put_option(out, OPTION_CODE, echo);
            }
        }
    }

    fn flags_for(&self, request: &Request) -> u16 {
        let mut flags = self.flags & !(RECURSION_DESIRED | CHECKING_DISABLED);
        if request.flags.recursion_desired {
            flags |= RECURSION_DESIRED;
        }
        if request.flags.checking_disabled {
            flags |= CHECKING_DISABLED;
        }
        // The AD bit is only for clients that show that they know it (RFC 6840, section 5.8).
        if !request.flags.dnssec_ok && !request.flags.authentic_data {
            flags &= !AUTHENTIC_DATA;
        }
        flags
    }

    /// The message up to `end`, with its TTLs counted down.
    fn write_records(&self, end: usize, counts: [u16; 3], now: Timestamp, out: &mut Vec<u8>) {
        out.clear();
        out.extend_from_slice(self.bytes.get(..end).unwrap_or(&self.bytes));
        overwrite(out, RECORD_COUNTS_AT, counts.map(u16::to_be_bytes).as_flattened());
        let age = u32::try_from(now.since(self.made_at).as_secs()).unwrap_or(u32::MAX);
        for &(at, ttl) in &self.ttls {
            overwrite(out, at.into(), &ttl.saturating_sub(age).to_be_bytes());
        }
    }
}

impl<'a> RawRecord<'a> {
    fn read(decoder: &mut BinDecoder<'a>) -> Option<Self> {
        Name::read(decoder).ok()?;
        let record_type = decoder.read_u16().ok()?.unverified().into();
        let _class = decoder.read_u16().ok()?;
        let ttl_at = decoder.index().try_into().ok()?;
        let ttl = decoder.read_u32().ok()?.unverified();
        let length = decoder.read_u16().ok()?.unverified();
        let data = decoder.read_slice(length.into()).ok()?.unverified();
        Some(Self { record_type, ttl_at, ttl, data })
    }
}

/// It does nothing past the end of a message that has been cut short.
fn overwrite(message: &mut [u8], at: usize, value: &[u8]) {
    if let Some(place) = message.get_mut(at..at + value.len()) {
        place.copy_from_slice(value);
    }
}

fn put_option(out: &mut Vec<u8>, code: u16, data: &[u8]) {
    out.put_u16(code);
    out.put_u16(data.len() as u16);
    out.put_slice(data);
}
