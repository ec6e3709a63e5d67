//! From one client's query to its reply: what that client may ask for, and how much of it.

use std::net::IpAddr;
use std::sync::Arc;

use agent_locus_core::Selectors;
use agent_locus_net::dns::{Flags, Upstream};
use arc_swap::ArcSwap;
use futures_util::future::BoxFuture;
use hickory_resolver::proto::op::ResponseCode;

use crate::admission::Admission;
use crate::lookup::{Key, Lookup};
use crate::resolver::Resolver;
use crate::transport::Protocol;
use crate::wire::{Reply, Request};
use crate::zone::Zones;
use crate::{ClientRange, Options, narrow};

pub(crate) struct Handler {
    options: Options,
    upstream: Upstream,
    /// It is replaced with its zones, so that no answer from the old ones stays in its cache.
    resolver: ArcSwap<Resolver>,
    admission: Arc<Admission>,
}

pub(crate) enum Handled {
    /// The reply is in the caller's buffer.
    Replied,
    /// The message gets no reply.
    Ignored,
    Pending(BoxFuture<'static, Vec<u8>>),
}

impl Handler {
    pub(crate) fn new(options: Options, upstream: Upstream, zones: Zones) -> Self {
        Self {
            resolver: ArcSwap::from_pointee(Resolver::new(&options, upstream.clone(), zones)),
            admission: Admission::new(options.max_pending),
            upstream,
            options,
        }
    }

    pub(crate) fn replace_zones(&self, zones: Zones) {
        self.resolver.store(Arc::new(Resolver::new(&self.options, self.upstream.clone(), zones)));
    }

    pub(crate) fn forwards_for(&self, client: IpAddr) -> bool {
        ClientRange::any_has(&self.options.forward_for, client.to_canonical())
    }

    pub(crate) fn handle(
        &self,
        message: &[u8],
        client: IpAddr,
        protocol: Protocol,
        out: &mut Vec<u8>,
    ) -> Handled {
        let request = match Request::read(message, protocol) {
            Ok(request) => request,
            Err(None) => return Handled::Ignored,
            Err(Some(rejection)) => {
                *out = rejection;
                return Handled::Replied;
            }
        };
        let client = client.to_canonical();
        let resolver = self.resolver.load();
        let lookup = self.lookup_for(&request, client, &resolver);
        let now = self.options.clock.roughly_now();
        if let Some(reply) = resolver.at_once(&lookup, now) {
            reply.write(&request, now, out);
            return Handled::Replied;
        }
        let Some(permit) = self.admission.admit(client, request.hint.as_ref()) else {
            Reply::error(&request.query, ResponseCode::Refused).write(&request, now, out);
            return Handled::Replied;
        };
        let resolver = Arc::clone(&resolver);
        Handled::Pending(Box::pin(async move {
            let reply = resolver.resolve(lookup, permit).await;
            let mut out = Vec::new();
            reply.write(&request, resolver.now(), &mut out);
            out
        }))
    }

    fn lookup_for(&self, request: &Request, client: IpAddr, resolver: &Resolver) -> Lookup {
        let Request { query, flags, hint, .. } = request;
        // Without RD, a client is asking what the authority itself says.
        let may_forward = self.forwards_for(client)
            && (flags.recursion_desired || !resolver.is_authority_for(&query.name));
        let is_listed = ClientRange::any_has(&self.options.narrow_for, client);
        let selectors = hint.as_ref().map(|hint| &hint.selectors).filter(|_| is_listed);
        let forwards_hint = self.options.forwards_hints && is_listed;
        // With DO, only the reply tells whether it may be narrowed, so that is decided here.
        let is_forwarded =
            |it: &&Selectors| forwards_hint && !flags.dnssec_ok && **it != Selectors::default();
        let key = Key {
            query: query.clone(),
            // One cached answer serves clients with and without AD.
            flags: Flags { authentic_data: true, ..*flags },
            may_forward,
            forwarded: selectors.filter(is_forwarded).cloned().map(Box::new),
            applied: selectors.and_then(|selectors| narrow::applicable(query, selectors)),
        };
        let metering = hint.as_ref().map(|it| it.metering.clone()).unwrap_or_default();
        Lookup { key, metering, forwards_hint }
    }
}
