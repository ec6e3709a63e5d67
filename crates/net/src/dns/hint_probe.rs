//! Finding out what each DNS server on the way to a domain does with the agent hint.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use agent_locus_core::{Domain, Echo, Hint, MinTrust, Problem, ProblemKind, Protocol};
use futures_util::future::{join, join_all};
use hickory_resolver::proto::op::{Message, Query, ResponseCode};
use hickory_resolver::proto::rr::{Name, RData, RecordType};
use url::Url;

use super::channel::Channel;
use super::exchange::send;
use super::lookup::qualified;
use super::question::{Question, RawReply};
use super::server::PLAIN_PORT;
use super::{Flags, Lookup, WireHint, spelling};
use crate::Network;
use crate::network::{NamedBy, Tenant};

const MAX_AUTHORITIES: usize = 8;

/// What the resolvers, and a domain's own name servers, do with the agent hint.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HintProbe {
    /// The servers that look-ups go to, in order.
    pub resolvers: Vec<Hop>,
    /// The domain's name servers, each asked directly.
    pub authorities: Vec<Hop>,
    /// Why the name servers could not be found, if they could not.
    pub problem: Option<Problem>,
}

/// One DNS server, and what it did with a hint.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hop {
    /// Its address or name.
    pub server: String,
    /// What it did.
    pub reaction: Reaction,
}

/// What a DNS server does with a query that has a hint.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reaction {
    /// It answers with an echo.
    Echoes(Echo),
    /// It answers without one, as stock servers do.
    Ignores,
    /// It answers with an error, and only if the query has the hint.
    Rejects,
    /// It does not answer, and only if the query has the hint. A firewall may be the cause.
    Drops,
    /// It does not answer a query without the hint either, or may not be asked.
    Failed(Problem),
}

impl HintProbe {
    /// Whether a look-up's hint reaches a server that acts on it. `None` if no resolver could be asked.
    pub fn is_carried(&self) -> Option<bool> {
        let mut reactions = self.resolvers.iter().map(|hop| &hop.reaction);
        let first = reactions.find(|reaction| !matches!(reaction, Reaction::Failed(_)))?;
        Some(matches!(first, Reaction::Echoes(_)))
    }

    #[doc(hidden)]
    pub async fn of(network: &Network, domain: &Domain) -> Result<Self, Problem> {
        let tenant = &*network.tenant;
        let too_long =
            || Problem::new(ProblemKind::TooLarge, "the domain is too long for an index");
        let index = qualified(&format!("_index._agents.{domain}")).ok_or_else(too_long)?;
        let probe = Probe { tenant, index, hint: WireHint::new(&every_selector())? };

        let servers = tenant.transport.dns.servers().await?;
        let resolvers = servers.channels().iter().map(async |channel| Hop {
            server: channel.server.to_string(),
            reaction: probe.reaction_of(channel).await,
        });
        let resolvers = join_all(resolvers.collect::<Vec<_>>());
        Ok(match join(resolvers, probe.authorities(domain)).await {
            (resolvers, Ok(authorities)) => Self { resolvers, authorities, problem: None },
            (resolvers, Err(problem)) => {
                Self { resolvers, authorities: Vec::new(), problem: Some(problem) }
            }
        })
    }
}

/// The values do not matter, since only the echo is read.
fn every_selector() -> Hint {
    let mut hint = Hint::default();
    hint.selectors.realm = Some("probe".into());
    hint.selectors.transport = Some(Protocol::Mcp);
    hint.selectors.policy_required = true;
    hint.selectors.min_trust = Some(MinTrust::Signed);
    hint.selectors.jurisdiction = Some("probe".into());
    hint
}

struct Probe<'a> {
    tenant: &'a Tenant,
    index: Name,
    hint: WireHint,
}

impl Probe<'_> {
    async fn authorities(&self, domain: &Domain) -> Result<Vec<Hop>, Problem> {
        let hosts = self.name_servers(domain).await?;
        let hops: Vec<_> =
            hosts.iter().take(MAX_AUTHORITIES).map(|it| self.authority(it)).collect();
        Ok(join_all(hops).await)
    }

    /// Those of the closest zone that encloses `domain`, short of a top-level one.
    async fn name_servers(&self, domain: &Domain) -> Result<Vec<String>, Problem> {
        let mut name = domain.as_str();
        while let Some((_, parent)) = name.split_once('.') {
            let reply = self.tenant.resolver.query(name, RecordType::NS, None, None, None).await?;
            if let Lookup::Found(records) = reply.lookup
                && records.owner == name
            {
                let host = |data: &RData| match data {
                    RData::NS(server) => Some(spelling(&server.0)),
                    _ => None,
                };
                return Ok(records.data.iter().filter_map(host).collect());
            }
            name = parent;
        }
        Err(Problem::new(ProblemKind::Missing, format!("{domain} has no NS records")))
    }

    async fn authority(&self, host: &str) -> Hop {
        match self.address_of(host).await {
            Ok(address) => {
                let channel = Channel::new(address.into(), self.tenant.transport.tls.clone(), None);
                let server = format!("{host} ({})", address.ip());
                Hop { server, reaction: self.reaction_of(&channel).await }
            }
            Err(problem) => Hop { server: host.into(), reaction: Reaction::Failed(problem) },
        }
    }

    /// A publisher names its name servers, so the address policy applies to them.
    async fn address_of(&self, host: &str) -> Result<SocketAddr, Problem> {
        let no_host = || Problem::new(ProblemKind::Malformed, "it is not a host name");
        let domain: Domain = host.parse().map_err(|_| no_host())?;
        let url = Url::parse(&format!("https://{domain}")).map_err(|_| no_host())?;
        let permitted = self.tenant.dialable(NamedBy::Publisher, &url).await?;
        let first = permitted.iter().min_by_key(|address| address.is_ipv6()).ok_or_else(no_host)?;
        Ok(SocketAddr::new(first.ip(), PLAIN_PORT))
    }

    async fn reaction_of(&self, channel: &Channel) -> Reaction {
        let to_index = self.reaction_to(RecordType::TXT, channel).await;
        // A server gives an index whole if its agents are slow, but it needs none of them for SVCB.
        if to_index == Reaction::Ignores
            && let echo @ Reaction::Echoes(_) = self.reaction_to(RecordType::SVCB, channel).await
        {
            return echo;
        }
        to_index
    }

    async fn reaction_to(&self, record_type: RecordType, channel: &Channel) -> Reaction {
        let query = Query::query(self.index.clone(), record_type);
        let suspected = match ask(channel, &query, Some(&self.hint)).await {
            Ok(reply) => {
                let message = Message::from_vec(&reply.bytes).ok();
                let echo = message.and_then(|message| self.hint.echo_in(&message));
                return echo.map_or(Reaction::Ignores, Reaction::Echoes);
            }
            Err(problem) if problem.kind == ProblemKind::Timeout => Reaction::Drops,
            Err(_) => Reaction::Rejects,
        };
        ask(channel, &query, None).await.map_or_else(Reaction::Failed, |_| suspected)
    }
}

async fn ask(
    channel: &Channel,
    query: &Query,
    hint: Option<&WireHint>,
) -> Result<RawReply, Problem> {
    let question = Arc::new(Question::new(query, hint, Flags::default())?);
    let reply = send(channel, &question).await?;
    match reply.code {
        ResponseCode::NoError | ResponseCode::NXDomain => Ok(reply),
        code => Err(Problem::new(ProblemKind::Dns, format!("it answered \"{code}\""))),
    }
}

impl Reaction {
    /// A fixed name for its kind, such as `echoes`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Echoes(_) => "echoes",
            Self::Ignores => "ignores",
            Self::Rejects => "rejects",
            Self::Drops => "drops",
            Self::Failed(_) => "failed",
        }
    }
}

/// In words that are safe to print.
impl fmt::Display for Reaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Echoes(echo) if echo.applied_selectors.is_empty() => {
                f.write_str("echoes the hint, and applies no selector")
            }
            Self::Echoes(echo) => write!(f, "echoes {}", echo.selector_names().join(", ")),
            Self::Ignores => f.write_str("answers without an echo"),
            Self::Rejects => f.write_str("rejects a query that has the hint"),
            Self::Drops => f.write_str("does not answer a query that has the hint"),
            Self::Failed(problem) => write!(f, "could not be asked: {}", problem.message),
        }
    }
}
