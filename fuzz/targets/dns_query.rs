//! The DNS server's query path: any datagram, and any reply from upstream.

#![no_main]
#![allow(clippy::unwrap_used)]

use std::sync::LazyLock;

use agent_locus_dns::fuzzing::{Authority, forwarded};
use agent_locus_net::{NetworkSettings, Transport};
use hickory_resolver::proto::op::{Message, MessageType};
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
static AUTHORITY: LazyLock<Authority> = LazyLock::new(|| {
    let transport = Transport::new(NetworkSettings::default()).unwrap();
    Authority::new(include_bytes!("../seeds/zone_file/shop"), &transport).unwrap()
});

// The first byte is the length of the query, and the upstream server's reply follows that.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((length, rest)) = bytes.split_first() else { return };
    let (query, upstream) = rest.split_at(rest.len().min((*length).into()));
    let most = Message::from_vec(query).map_or(512, |query| query.max_payload().min(1232));

    if let Some(reply) = RUNTIME.block_on(AUTHORITY.reply(query)) {
        let message = Message::from_vec(&reply).unwrap();
        assert_eq!((&reply[..2], message.message_type), (&query[..2], MessageType::Response));
        assert!(reply.len() <= most.into());
        assert!(
            message.queries.is_empty()
                || message.queries == Message::from_vec(query).unwrap().queries
        );
    }
    if let Some(reply) = forwarded(query, upstream) {
        assert_eq!(reply[..2], query[..2]);
        assert!(reply.len() <= most.into());
    }
});
