//! The query path and the zone reader, for the targets in `fuzz/`. Nothing here uses a socket.

use std::net::Ipv4Addr;

use agent_locus_core::Timestamp;
use agent_locus_net::Transport;
use agent_locus_net::dns::Upstream;

use crate::Options;
use crate::handler::{Handled, Handler};
use crate::transport::Protocol;
use crate::wire::{Reply, Request};
use crate::zone::{Defaults, Entry, Zones, parse};

/// A server for a client whose hints it applies, and for whom it forwards nothing.
pub struct Authority(Handler);

impl Authority {
    /// Its `$INCLUDE` lines are passed over.
    pub fn new(zone_file: &[u8], transport: &Transport) -> Result<Self, String> {
        let defaults = Defaults { origin: Some("shop.test".into()), ..Defaults::default() };
        let records = parse(zone_file, &defaults)?.into_iter().filter_map(|it| match it {
            Entry::Record(record) => Some(*record),
            Entry::Include { .. } => None,
        });
        let mut options = Options::new((Ipv4Addr::LOCALHOST, 0).into());
        options.forward_for.clear();
        Ok(Self(Handler::new(options, Upstream::new(transport), Zones::new(records))))
    }

    /// Its reply to a datagram.
    pub async fn reply(&self, query: &[u8]) -> Option<Vec<u8>> {
        let mut reply = Vec::new();
        match self.0.handle(query, Ipv4Addr::LOCALHOST.into(), Protocol::Udp, &mut reply) {
            Handled::Replied => Some(reply),
            Handled::Ignored => None,
            Handled::Pending(pending) => Some(pending.await),
        }
    }
}

/// What a client that sent `query` gets a second later, if the upstream server sent `reply`.
pub fn forwarded(query: &[u8], reply: &[u8]) -> Option<Vec<u8>> {
    let request = Request::read(query, Protocol::Udp).ok()?;
    let reply = Reply::from_upstream(reply, &request.query, Timestamp::default());
    let mut out = Vec::new();
    reply.write(&request, Timestamp::from_millis(1000), &mut out);
    Some(out)
}
