//! Sockets and connections, and the limits on them.

mod address;
mod connection;
mod listener;
mod request_body;

pub use self::address::ListenAddress;
pub(crate) use self::connection::Connections;
pub(crate) use self::listener::Listener;
pub(crate) use self::request_body::{BodyMemory, RequestBody};
