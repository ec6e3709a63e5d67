//! Queries from bytes, and replies to bytes.

mod reply;
mod request;

pub(crate) use reply::Reply;
pub(crate) use request::Request;

const HEADER_BYTES: usize = 12;
