//! Questions whose replies are wanted whole, as a forwarder wants them.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use agent_locus_core::{Hint, Problem};
use hickory_resolver::proto::op::{Query, ResponseCode};

use super::question::RawReply;
use super::servers::OnRefusal;
use super::{DnsConfig, DnsServer, Flags, WireHint};
use crate::{Transport, internal};

/// A process's DNS servers. It has no cache, and leaves it to its caller to limit the questions in flight.
#[derive(Clone)]
pub struct Upstream(Arc<DnsConfig>);

impl Upstream {
    pub fn new(transport: &Transport) -> Self {
        Self(Arc::clone(&transport.dns))
    }

    /// The first reply that is no error, as it came. If every server fails, it is the last reply.
    pub async fn ask(
        &self,
        query: &Query,
        flags: Flags,
        hint: Option<&Hint>,
    ) -> Result<Vec<u8>, Problem> {
        let hint = hint.map(WireHint::new).transpose()?;
        let mut last_error = None;
        let accept = |_: &DnsServer, reply: RawReply| match reply.code {
            ResponseCode::NoError | ResponseCode::NXDomain => Ok(reply.bytes),
            code => {
                last_error = Some(reply.bytes);
                Err(internal(code))
            }
        };
        let servers = self.0.servers().await?;
        let reply = servers.ask(query, hint.as_ref(), flags, OnRefusal::MoveOn, accept).await;
        reply.or_else(|problem| last_error.ok_or(problem))
    }

    /// The addresses of the servers that are asked without encryption.
    pub async fn addresses(&self) -> Result<Vec<SocketAddr>, Problem> {
        let servers = self.0.servers().await?;
        Ok(servers.channels().iter().filter_map(|it| it.server.plain_address()).collect())
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream").finish_non_exhaustive()
    }
}
