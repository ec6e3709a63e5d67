//! A request's body, within limits on the client's slowness and on the memory of all bodies together.

use std::error::Error;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use agent_locus::router::MAX_BUFFERED_BYTES;
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::{Sleep, sleep};

use crate::response::{Refusal, RefusalKind};

const MAX_TOTAL_BYTES: usize = 256 << 20;
/// So much of each body is not counted, so that a few large uploads cannot shut out ordinary calls.
const FREE_BYTES: usize = 64 << 10;
/// The longest silence within a body.
const READ_TIME: Duration = Duration::from_secs(30);

/// How many bytes of request bodies the process holds.
#[derive(Clone, Default)]
pub(crate) struct BodyMemory(Arc<AtomicUsize>);

impl BodyMemory {
    /// The body's bytes count until both results have been dropped, since the router keeps them for retries.
    pub(crate) fn limit(&self, incoming: Incoming) -> (RequestBody, Arc<Reservation>) {
        let reservation = Arc::new(Reservation {
            memory: self.clone(),
            bytes: AtomicUsize::new(0),
            refusal: OnceLock::new(),
        });
        let body =
            RequestBody { incoming, read: 0, timer: None, reservation: Arc::clone(&reservation) };
        (body, reservation)
    }
}

/// One body's share of the memory.
pub(crate) struct Reservation {
    memory: BodyMemory,
    bytes: AtomicUsize,
    refusal: OnceLock<Refusal>,
}

impl Reservation {
    /// The limit that the body ran into, if it did.
    pub(crate) fn refusal(&self) -> Option<&Refusal> {
        self.refusal.get()
    }

    /// Says whether there was room.
    fn grow_to(&self, bytes: usize) -> bool {
        let more = bytes - self.bytes.swap(bytes, Ordering::Relaxed);
        more == 0 || self.memory.0.fetch_add(more, Ordering::Relaxed) + more <= MAX_TOTAL_BYTES
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.memory.0.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}

pub(crate) struct RequestBody {
    incoming: Incoming,
    read: usize,
    /// Runs only while the reader waits, so that a slow agent is not taken for a slow client.
    timer: Option<Pin<Box<Sleep>>>,
    reservation: Arc<Reservation>,
}

impl RequestBody {
    fn refuse(&self, kind: RefusalKind, detail: String) -> Box<dyn Error + Send + Sync> {
        self.reservation.refusal.get_or_init(|| Refusal::new(kind, &detail));
        detail.into()
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = Box<dyn Error + Send + Sync>;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        if self.incoming.is_end_stream() {
            return Poll::Ready(None);
        }
        let Poll::Ready(next) = Pin::new(&mut self.incoming).poll_frame(context)? else {
            let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(READ_TIME)));
            ready!(timer.as_mut().poll(context));
            let detail = format!("nothing more of the request's body came for {READ_TIME:?}");
            return Poll::Ready(Some(Err(self.refuse(RefusalKind::SlowClient, detail))));
        };
        self.timer = None;
        let length = next.as_ref().and_then(Frame::data_ref).map_or(0, Bytes::len);
        // Whatever is longer is streamed.
        self.read = (self.read + length).min(MAX_BUFFERED_BYTES);
        if !self.reservation.grow_to(self.read.saturating_sub(FREE_BYTES)) {
            let detail = format!(
                "the bodies of the requests in flight take {} MiB, which is the limit",
                MAX_TOTAL_BYTES >> 20
            );
            return Poll::Ready(Some(Err(self.refuse(RefusalKind::Overloaded, detail))));
        }
        Poll::Ready(next.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.size_hint()
    }
}
