//! A request's body, kept so that it can be sent again unless it is too large.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Bytes, BytesMut};
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt as _;
use http_body_util::combinators::UnsyncBoxBody;
use parking_lot::Mutex;
use tokio::time::Instant;
use tower::BoxError;

/// A longer request body is streamed, and so is sent at most once.
pub const MAX_BUFFERED_BYTES: usize = 16 << 20;
/// A longer body is handed over in pieces, so that its progress can be seen.
const PIECE_BYTES: usize = 256 << 10;

/// The body of a forwarded request.
#[derive(Default)]
pub struct Upload {
    /// The whole body, or the start of one that is streamed.
    start: Bytes,
    /// `None` for a body that is handed over in one piece.
    progress: Option<Arc<Mutex<Progress>>>,
}

#[derive(Default)]
struct Progress {
    /// What follows the start of a body that is too large to keep.
    rest: Option<UnsyncBoxBody<Bytes, BoxError>>,
    /// Why the rest could not be read.
    error: Option<BoxError>,
    last_piece_at: Option<Instant>,
    /// Whether the connection wants more, and the caller has not produced it yet.
    waits_for_caller: bool,
}

impl Upload {
    /// Reads `body` to its end, or until it is known to be too large to keep.
    pub async fn read<B>(body: B) -> Result<Self, BoxError>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let mut body = body.map_err(Into::into).boxed_unsync();
        let mut start = Bytes::new();
        while (start.len() as u64).saturating_add(body.size_hint().lower())
            <= MAX_BUFFERED_BYTES as u64
        {
            let Some(frame) = body.frame().await else { return Ok(start.into()) };
            let Ok(chunk) = frame?.into_data() else { continue };
            if start.is_empty() {
                start = chunk;
            } else {
                // This copies only the first time, when the buffer is not yet ours alone.
                let mut joined = BytesMut::from(start);
                joined.extend_from_slice(&chunk);
                start = joined.freeze();
            }
        }
        let progress = Progress { rest: Some(body), ..Progress::default() };
        Ok(Self { start, progress: Some(Arc::new(Mutex::new(progress))) })
    }

    /// The whole body, unless it is streamed.
    pub fn bytes(&self) -> Option<&Bytes> {
        self.is_kept().then_some(&self.start)
    }

    /// Whether it can be sent any number of times.
    pub fn is_kept(&self) -> bool {
        self.progress.as_ref().is_none_or(|progress| progress.lock().rest.is_none())
    }

    /// Whether it is streamed, and a connection has begun to take it.
    pub fn is_used_up(&self) -> bool {
        !self.is_kept() && self.last_progress().is_some()
    }

    /// When a connection last took a piece of a long body. Time spent waiting for the caller counts
    /// as progress, since it is no fault of the server's.
    pub fn last_progress(&self) -> Option<Instant> {
        let progress = self.progress.as_ref()?.lock();
        if progress.waits_for_caller { Some(Instant::now()) } else { progress.last_piece_at }
    }

    /// The error with which the caller's own stream ended, if it did.
    pub fn take_error(&self) -> Option<BoxError> {
        self.progress.as_ref()?.lock().error.take()
    }

    pub(super) fn to_body(&self) -> reqwest::Body {
        let start = self.start.clone();
        match &self.progress {
            Some(progress) => reqwest::Body::wrap(Pieces { start, progress: Arc::clone(progress) }),
            None => start.into(),
        }
    }
}

impl From<Bytes> for Upload {
    fn from(whole: Bytes) -> Self {
        Self { progress: (whole.len() > PIECE_BYTES).then(Arc::default), start: whole }
    }
}

/// One attempt's pass through a long body.
struct Pieces {
    start: Bytes,
    progress: Arc<Mutex<Progress>>,
}

impl Body for Pieces {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { start, progress } = self.get_mut();
        let progress = &mut *progress.lock();
        progress.last_piece_at = Some(Instant::now());
        if !start.is_empty() {
            let piece = start.split_to(start.len().min(PIECE_BYTES));
            return Poll::Ready(Some(Ok(Frame::data(piece))));
        }
        let Some(rest) = &mut progress.rest else { return Poll::Ready(None) };
        let next = Pin::new(rest).poll_frame(context);
        progress.waits_for_caller = next.is_pending();
        match ready!(next) {
            Some(Err(error)) => {
                progress.error = Some(error);
                Poll::Ready(Some(Err("the request's body could not be read".into())))
            }
            frame => Poll::Ready(frame),
        }
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.progress.lock().rest.as_ref().map_or(Some(0), |it| it.size_hint().exact());
        let whole = rest.and_then(|rest| rest.checked_add(self.start.len() as u64));
        whole.map(SizeHint::with_exact).unwrap_or_default()
    }
}
