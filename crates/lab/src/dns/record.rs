//! Records as a test describes them.

use std::net::{Ipv4Addr, Ipv6Addr};

use hickory_server::proto::{
    rr::{
        self, Name, RData,
        rdata::{CNAME, HTTPS, NULL, TXT},
    },
    serialize::binary::BinEncodable,
};

use super::{RecordType, Svcb, name};
use crate::Error;

pub(crate) const DEFAULT_TTL: u32 = 300;
const MAX_TXT_STRING: usize = 255;

/// A DNS record without its owner's name. It is checked when it is given to [`Dns`](crate::Dns).
#[derive(Clone, Debug)]
#[must_use]
pub struct Record {
    data: Data,
    ttl: u32,
}

#[derive(Clone, Debug)]
enum Data {
    A(Ipv4Addr),
    Aaaa(Ipv6Addr),
    Cname(String),
    Txt(Vec<Vec<u8>>),
    Svcb(Svcb),
    Https(Svcb),
    Raw(RecordType, Vec<u8>),
}

impl Record {
    /// An A record for `127.0.0.1`, where the lab's web server listens.
    pub fn loopback() -> Self {
        Self::a(Ipv4Addr::LOCALHOST)
    }

    /// An IPv4 address.
    pub fn a(address: impl Into<Ipv4Addr>) -> Self {
        Self::new(Data::A(address.into()))
    }

    /// An IPv6 address.
    pub fn aaaa(address: impl Into<Ipv6Addr>) -> Self {
        Self::new(Data::Aaaa(address.into()))
    }

    /// An alias. Answers carry the whole chain, as a recursive resolver's do.
    pub fn cname(target: &str) -> Self {
        Self::new(Data::Cname(target.to_owned()))
    }

    /// One text, or any bytes, cut into strings at every 255th byte.
    pub fn txt(text: impl AsRef<[u8]>) -> Self {
        match text.as_ref() {
            [] => Self::txt_strings([""]),
            text => Self::txt_strings(text.chunks(MAX_TXT_STRING)),
        }
    }

    /// One TXT record of exactly these strings, each of at most 255 bytes.
    pub fn txt_strings(strings: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self::new(Data::Txt(strings.into_iter().map(|string| string.as_ref().to_vec()).collect()))
    }

    /// A service binding (type 64).
    pub fn svcb(binding: Svcb) -> Self {
        Self::new(Data::Svcb(binding))
    }

    /// A service binding for HTTPS (type 65).
    pub fn https(binding: Svcb) -> Self {
        Self::new(Data::Https(binding))
    }

    /// RDATA that is sent as given, however malformed.
    pub fn raw(record_type: RecordType, rdata: impl Into<Vec<u8>>) -> Self {
        Self::new(Data::Raw(record_type, rdata.into()))
    }

    /// Sets the TTL, which is otherwise 300 seconds.
    pub fn ttl(mut self, seconds: u32) -> Self {
        self.ttl = seconds;
        self
    }

    fn new(data: Data) -> Self {
        Self { data, ttl: DEFAULT_TTL }
    }

    pub(super) fn owned_by(self, owner: &Name) -> Result<rr::Record, Error> {
        let data = match self.data {
            Data::A(address) => RData::A(address.into()),
            Data::Aaaa(address) => RData::AAAA(address.into()),
            Data::Cname(target) => RData::CNAME(CNAME(name::parse(&target)?)),
            Data::Txt(strings) => RData::TXT(TXT::try_new(strings.into_iter()).map_err(invalid)?),
            Data::Svcb(binding) => RData::SVCB(binding.into_rdata()?),
            Data::Https(binding) => RData::HTTPS(HTTPS(binding.into_rdata()?)),
            Data::Raw(code, anything) => {
                let mut rdata = NULL::new();
                rdata.anything = anything;
                RData::Unknown { code, rdata }
            }
        };
        let record = rr::Record::from_rdata(owner.clone(), self.ttl, data);
        // Better an error now than a puzzling SERVFAIL when the record is asked for.
        record.to_bytes().map_err(invalid)?;
        Ok(record)
    }
}

fn invalid(cause: impl ToString) -> Error {
    Error::InvalidRecord(cause.to_string())
}
