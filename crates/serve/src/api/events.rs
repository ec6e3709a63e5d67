//! `/v1/events`

use std::time::Duration;

use agent_locus::{Event, Events, Locus};
use bytes::Bytes;
use futures_util::{Stream, StreamExt as _, stream};
use tokio::time::{Instant, timeout_at};

use super::call::Call;
use super::encoder::{Encoder, streamed};
use super::operation::{Operation, Reply};
use crate::response::{Refusal, Response};

const MEDIA_TYPE: &str = "text/event-stream";
/// Well within the time after which proxies close a silent connection.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub(super) const EVENTS: Operation = Operation {
    replies: &[Reply::text(
        MEDIA_TYPE,
        "Server-sent events. Each one's data is a JSON object, whose field `event` says what \
         happened. `missed` means that the reader fell behind. The stream ends when the \
         configuration is reloaded or the server stops",
    )],
    handler: Some(|call| Box::pin(subscribe(call))),
    ..Operation::new("/v1/events", "events", "Hear of changes to the caller's skills")
};

async fn subscribe(call: Call<'_>) -> Result<Response, Refusal> {
    let tenant = call.tenant;
    let messages = Subscription::new(&tenant.locus, tenant.is_operator, call.encoder()).messages();
    Ok(streamed(MEDIA_TYPE, messages.take_until(tenant.closing.clone().cancelled_owned())))
}

struct Subscription {
    events: Events,
    scope: String,
    is_operator: bool,
    encoder: Encoder,
}

impl Subscription {
    fn new(locus: &Locus, is_operator: bool, encoder: Encoder) -> Self {
        Self { events: locus.events(), scope: locus.scope().name().into(), is_operator, encoder }
    }

    /// The first is a comment, since some clients and proxies wait for the first bytes of a body.
    fn messages(self) -> impl Stream<Item = Result<Bytes, Refusal>> {
        let later = stream::unfold(self, |mut subscription| async move {
            Some((subscription.next_message().await?, subscription))
        });
        stream::iter([Ok(Bytes::from_static(b": subscribed\n\n"))]).chain(later)
    }

    /// Messages have no type, so that an `EventSource` gives them all to `onmessage`.
    async fn next_message(&mut self) -> Option<Result<Bytes, Refusal>> {
        let keep_alive_at = Instant::now() + KEEP_ALIVE;
        while let Ok(event) = timeout_at(keep_alive_at, self.events.next()).await {
            let event = event?;
            if self.may_see(&event) {
                let json = self.encoder.encode(&event);
                return Some(json.map(|json| [b"data: ", &json[..], b"\n\n"].concat().into()));
            }
        }
        Some(Ok(Bytes::from_static(b": keep-alive\n\n")))
    }

    fn may_see(&self, event: &Event) -> bool {
        match event {
            // The library tells the default tenant of every other's.
            Event::Skill { scope, .. } => *scope == self.scope,
            Event::Missed(_) => true,
            _ => self.is_operator,
        }
    }
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use std::pin::pin;

    use agent_locus::{ConfiguredAgent, Protocol, Query, Scope};

    use super::*;

    fn agent() -> ConfiguredAgent {
        ConfiguredAgent::new("drafts", Protocol::Https, ["https://drafts.test/"]).unwrap()
    }

    fn subscribe(locus: &Locus) -> impl Stream<Item = Bytes> + use<> {
        let messages = Subscription::new(locus, true, Encoder::new(locus, String::new)).messages();
        messages.map(Result::unwrap).skip(1)
    }

    #[tokio::test]
    async fn a_tenant_hears_only_keep_alives_while_another_learns() {
        let locus = Locus::builder().build().unwrap();
        let other = locus.scoped(Scope::new("other").agent(agent())).unwrap();
        let mut own = pin!(subscribe(&locus));
        let mut others = pin!(subscribe(&other));

        other.resolve(&Query::new("drafts").unwrap()).await.unwrap();

        assert!(others.next().await.unwrap().starts_with(br#"data: {"event":"learned""#));
        tokio::time::pause();
        assert_eq!(own.next().await.unwrap(), ": keep-alive\n\n");
        assert_eq!(own.next().await.unwrap(), ": keep-alive\n\n");
    }

    #[tokio::test]
    async fn a_reader_that_falls_behind_is_told() {
        let locus = Locus::builder().agent(agent()).build().unwrap();
        let query = Query::new("drafts").unwrap();
        let mut messages = pin!(subscribe(&locus));

        for _ in 0..600 {
            locus.resolve(&query).await.unwrap();
            locus.skills().forget(query.target()).await.unwrap();
        }

        assert!(messages.next().await.unwrap().starts_with(br#"data: {"event":"missed","count":"#));
    }
}
