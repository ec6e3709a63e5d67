//! The sockets.
//!
//! hickory-server's own are not used: they can send only records that it has parsed and written
//! again, start a task for each datagram, and have no limit on tasks or connections.

pub(crate) mod tcp;
pub(crate) mod udp;

/// What carried a query, which decides how long its reply may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    Udp,
    Tcp,
}
