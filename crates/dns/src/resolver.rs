//! Finding the reply to a look-up: in the cache, in a zone or upstream, and then narrowed.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Clock, Echo, Selectors, Timestamp};
use agent_locus_net::dns::Upstream;
use hickory_resolver::proto::op::{Message, Query, ResponseCode};
use hickory_resolver::proto::rr::{Name, RecordType};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

use crate::Options;
use crate::admission::Permit;
use crate::agent_records::AgentRecords;
use crate::cache::Cache;
use crate::lookup::Lookup;
use crate::narrow;
use crate::wire::Reply;
use crate::zone::{ZoneAnswer, Zones};

/// After this, the client gets the whole answer. It is less than clients wait before they give up.
const WAIT_FOR_NARROWING: Duration = Duration::from_secs(1);
const MAX_RELATED_LOOKUPS: usize = 1024;

pub(crate) struct Resolver {
    zones: Zones,
    upstream: Upstream,
    cache: Cache,
    clock: Arc<dyn Clock>,
    /// For the look-ups that no client has asked for.
    related_lookups: Semaphore,
}

impl Resolver {
    pub(crate) fn new(options: &Options, upstream: Upstream, zones: Zones) -> Self {
        Self {
            zones,
            upstream,
            cache: Cache::new(),
            clock: Arc::clone(&options.clock),
            related_lookups: Semaphore::new(MAX_RELATED_LOOKUPS),
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.roughly_now()
    }

    pub(crate) fn is_authority_for(&self, name: &Name) -> bool {
        self.zones.has_authority_for(name)
    }

    /// The reply, if nothing has to be waited for.
    pub(crate) fn at_once(&self, lookup: &Lookup, now: Timestamp) -> Option<Arc<Reply>> {
        let key = &lookup.key;
        if let Some(reply) = self.cache.get(lookup, now) {
            return Some(reply);
        }
        let reply = match self.zones.answer(&key.query) {
            None if !key.may_forward => Reply::error(&key.query, ResponseCode::Refused),
            Some(ZoneAnswer { mut message, continues_at })
                if key.applied.is_none() && (continues_at.is_none() || !key.may_forward) =>
            {
                message.metadata.recursion_available = key.may_forward;
                reply_of(&message, &key.query, now)
            }
            _ => return None,
        };
        Some(Arc::new(reply))
    }

    /// The reply. Its `permit` is held until the look-ups that follow from it have ended too.
    pub(crate) async fn resolve(self: &Arc<Self>, lookup: Lookup, permit: Permit) -> Arc<Reply> {
        let whole = self.whole(&lookup.related(lookup.key.query.clone())).await;
        let Some(selectors) = lookup.key.applied.clone().filter(|_| !whole.is_failure()) else {
            return whole;
        };
        let Some(message) = whole.to_message(self.now()) else { return whole };

        let (sender, narrowed) = oneshot::channel();
        let resolver = Arc::clone(self);
        let original = Arc::clone(&whole);
        tokio::spawn(async move {
            let narrowing = resolver.narrowed(&lookup, &permit, &selectors, &original, message);
            let reply = resolver.cache.fill(&lookup, resolver.now(), narrowing).await;
            _ = sender.send(Arc::clone(&reply));
            AgentRecords::new(&resolver, &lookup, &permit).prefetch(&reply).await;
        });
        timeout(WAIT_FOR_NARROWING, narrowed).await.ok().and_then(Result::ok).unwrap_or(whole)
    }

    /// As [`whole`](Self::whole), within the limits on look-ups that no client has asked for.
    pub(crate) async fn related(&self, lookup: &Lookup, permit: &Permit) -> Arc<Reply> {
        if let Some(reply) = self.at_once(lookup, self.now()) {
            return reply;
        }
        let _clients_turn = permit.related_lookups.acquire().await;
        let _turn = self.related_lookups.acquire().await;
        self.whole(lookup).await
    }

    /// The reply to a look-up that applies no selector.
    async fn whole(&self, lookup: &Lookup) -> Arc<Reply> {
        let now = self.now();
        match self.at_once(lookup, now) {
            Some(reply) => reply,
            None => self.cache.fill(lookup, now, self.forward(lookup)).await,
        }
    }

    /// Asks upstream. If one of the zones has an alias that leads out of them, it asks for the rest.
    async fn forward(&self, lookup: &Lookup) -> Reply {
        let query = &lookup.key.query;
        let aliases = self.zones.answer(query).filter(|it| !it.message.answers.is_empty());
        let Some(ZoneAnswer { mut message, continues_at: Some(name) }) = aliases else {
            return self.ask_upstream(query, lookup).await;
        };
        let rest = self.ask_upstream(&Query::query(name, query.query_type), lookup).await;
        let Some(tail) = rest.to_message(rest.made_at).filter(|_| !rest.is_failure()) else {
            return Reply::error(query, ResponseCode::ServFail);
        };
        message.metadata.response_code = tail.response_code;
        message.metadata.recursion_available = true;
        message.answers.extend(tail.answers);
        message.authorities = tail.authorities;
        message.additionals = tail.additionals;
        let mut reply = reply_of(&message, query, rest.made_at);
        reply.expires_at = reply.expires_at.min(rest.expires_at);
        reply.keep_options_of(&rest);
        reply.echo = rest.echo;
        reply
    }

    async fn ask_upstream(&self, query: &Query, lookup: &Lookup) -> Reply {
        let asked_at = self.now();
        let hint = lookup.upstream_hint();
        match self.upstream.ask(query, lookup.key.flags, hint.as_ref()).await {
            Ok(bytes) => {
                let mut reply = Reply::from_upstream(&bytes, query, asked_at);
                let sent = lookup.key.forwarded.as_deref();
                reply.echo = reply.echo.take().zip(sent).and_then(|(echo, sent)| {
                    narrow::echo_of(sent, |code| echo.applied_selectors.contains(&code))
                });
                reply
            }
            Err(problem) => {
                tracing::debug!("{query}: {}", problem.message);
                Reply::error(query, ResponseCode::ServFail)
            }
        }
    }

    /// `whole`, whose records are in `message`, with only the agents that `selectors` may want.
    async fn narrowed(
        &self,
        lookup: &Lookup,
        permit: &Permit,
        selectors: &Selectors,
        whole: &Reply,
        mut message: Message,
    ) -> Reply {
        let query = &lookup.key.query;
        let read_at = self.now();
        let mut records = AgentRecords::new(self, lookup, permit);
        let may_narrow = !(lookup.key.flags.dnssec_ok && is_signed(&message));
        let echo = if may_narrow { records.narrow(&mut message, selectors).await } else { None };
        if echo.is_some() {
            // Nobody has validated the narrowed answer.
            message.metadata.authentic_data = false;
            let expires_at = records.expires_at().min(whole.expires_at);
            let ttl = u32::try_from(expires_at.since(read_at).as_secs()).unwrap_or(u32::MAX);
            for record in &mut message.answers {
                record.ttl = record.ttl.min(ttl);
            }
            let was_emptied =
                !message.answers.iter().any(|it| it.record_type() == query.query_type)
                    && !message.authorities.iter().any(|it| it.record_type() == RecordType::SOA);
            if was_emptied {
                // NS records alone would make it look like a referral.
                message.authorities = self.zones.soa_for(&query.name).into_iter().collect();
                message.additionals.clear();
            }
        }
        let mut reply = reply_of(&message, query, read_at);
        if !reply.is_failure() {
            reply.asked_at = records.asked_at().min(whole.asked_at);
            reply.expires_at = records.expires_at().min(whole.expires_at);
            reply.keep_options_of(whole);
            reply.echo = joined(echo, whole.echo.clone());
        }
        reply
    }
}

fn reply_of(message: &Message, query: &Query, now: Timestamp) -> Reply {
    Reply::from_message(message, now).unwrap_or_else(|| Reply::error(query, ResponseCode::ServFail))
}

fn is_signed(message: &Message) -> bool {
    message.authentic_data || message.all_sections().any(|it| it.record_type() == RecordType::RRSIG)
}

/// The selectors that either hop has applied.
fn joined(own: Option<Echo>, upstream: Option<Echo>) -> Option<Echo> {
    let mut codes: Vec<_> =
        own.into_iter().chain(upstream).flat_map(|it| it.applied_selectors).collect();
    codes.sort_unstable();
    codes.dedup();
    (!codes.is_empty()).then_some(Echo { applied_selectors: codes })
}
