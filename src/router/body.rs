//! The body that a caller reads.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker, ready};

use agent_locus_cache::Skill;
use agent_locus_core::{Failure, Outcome};
use agent_locus_net::parse::events::check_size;
use bytes::Bytes;
use http::StatusCode;
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::BodyExt as _;
use serde::de::DeserializeOwned;

use super::balance::InFlight;
use super::incoming::Incoming;
use super::mcp::{CallStream, EndpointGuard, ResumableCalls};
use super::record::Recorder;
use super::tables::KnownRoute;
use super::{CallOutcome, Error, ErrorKind};
use crate::locus::shown_endpoint;
use crate::process::Tenant;

/// The body of a routed reply. It is read from the agent only as fast as it is read here, and
/// dropping it ends the request.
pub struct Body {
    incoming: Incoming,
    /// `None` once nothing more can go wrong.
    sender: Option<Box<Sender>>,
    is_subscription: bool,
    /// The router's error that it has told the caller of, in whatever form.
    error: Option<ErrorKind>,
    recorder: Option<Box<Recorder>>,
}

/// The endpoint that is still sending.
pub(super) struct Sender {
    /// Weak, since a stream can outlive the settings under which it was opened.
    pub(super) tenant: Weak<Tenant>,
    pub(super) route: Arc<KnownRoute>,
    pub(super) resumable: Arc<ResumableCalls>,
    pub(super) skill: Skill,
    pub(super) _in_flight: Option<InFlight>,
    /// For an MCP call that has not been answered yet.
    pub(super) call_stream: Option<CallStream>,
    /// For a stream on which an MCP client listens.
    pub(super) guard: Option<EndpointGuard>,
}

impl Body {
    /// Reads all of it, unless it is longer than `max_bytes`.
    pub async fn bytes(mut self, max_bytes: usize) -> Result<Bytes, Error> {
        let mut bytes = Vec::new();
        while let Some(frame) = self.frame().await {
            let chunk = frame?.into_data().unwrap_or_default();
            check_size(bytes.len() + chunk.len(), max_bytes)
                .map_err(|problem| Error::new(ErrorKind::BadReply, problem.message))?;
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }

    /// Reads all of it as JSON, unless it is longer than `max_bytes`. An empty body is `null`.
    pub async fn json<T: DeserializeOwned>(self, max_bytes: usize) -> Result<T, Error> {
        let bytes = self.bytes(max_bytes).await?;
        serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes }).map_err(|error| {
            Error::new(ErrorKind::BadReply, format!("the reply is not the expected JSON: {error}"))
        })
    }

    /// Whether it is the stream on which an MCP client listens for notifications. Such a stream has no
    /// end of its own and answers no call, so a server that is stopping need not wait for it.
    pub fn is_subscription(&self) -> bool {
        self.is_subscription
    }

    pub(super) fn new(incoming: Incoming, sender: Option<Sender>, is_subscription: bool) -> Self {
        let sender = sender.map(Box::new);
        Self { incoming, sender, is_subscription, error: None, recorder: None }
    }

    pub(super) fn whole(bytes: impl Into<Bytes>) -> Self {
        Self::new(Incoming::whole(bytes.into()), None, false)
    }

    /// A body that tells the caller of `error`.
    pub(super) fn about(error: &Error, text: String) -> Self {
        let mut body = Self::whole(text);
        body.error = Some(error.kind());
        body
    }

    /// The kind of the router's own error, if this body is about one.
    #[cfg(feature = "probe")]
    pub(crate) fn error_kind(&self) -> Option<ErrorKind> {
        self.error
    }

    pub(super) fn record_with(&mut self, mut recorder: Box<Recorder>, status: StatusCode) {
        recorder.record.outcome = CallOutcome::Answered(status);
        recorder.record.is_subscription = self.is_subscription;
        self.recorder = Some(recorder);
    }

    /// The next frame, if it has arrived. Unlike a poll, this does not start the read timeout, so a
    /// reader can look ahead and then take its time. `Pending` arranges no wake-up.
    #[doc(hidden)]
    pub fn try_frame(&mut self) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let read_timeout = self.incoming.read_timeout.take();
        let next = Pin::new(&mut *self).poll_frame(&mut Context::from_waker(Waker::noop()));
        self.incoming.read_timeout = read_timeout;
        next
    }

    fn awaits_answer(&self) -> bool {
        self.sender.as_ref().is_some_and(|sender| sender.call_stream.is_some())
    }

    /// A stream without a length may have said all that its caller needs.
    fn is_known_to_go_on(&self) -> bool {
        self.sender.is_some() && self.incoming.size_hint().lower() > 0
    }

    fn pass(&mut self, frame: Frame<Bytes>) -> Result<Frame<Bytes>, Error> {
        if let Some(sender) = &mut self.sender
            && let Some(chunk) = frame.data_ref()
        {
            if let Some(Err(refusal)) = sender.guard.as_mut().map(|guard| guard.check(chunk)) {
                self.incoming = Incoming::whole(Bytes::new());
                return self.cut_short(&refusal);
            }
            sender.call_stream.take_if(|stream| stream.read(chunk.clone()));
        }
        if self.incoming.is_end_stream() && !self.awaits_answer() {
            self.sender = None;
        }
        Ok(frame)
    }

    /// What follows the agent's last frame.
    fn end(&mut self) -> Option<Frame<Bytes>> {
        let mut sender = self.sender.take()?;
        if sender.call_stream.as_mut()?.may_end_in_answer() {
            return None;
        }
        self.error = Some(ErrorKind::Interrupted);
        sender.fail(&Failure::new(Outcome::ServerError, "it ended without an answer")).ok()
    }

    fn cut_short(&mut self, failure: &Failure) -> Result<Frame<Bytes>, Error> {
        self.error = Some(kind_of(failure));
        let Some(sender) = self.sender.take() else {
            return Err(Error::new(kind_of(failure), failure));
        };
        // A stream that has nothing to say is no sign of a fault.
        if !failure.is_own_timeout
            && let Some(tenant) = sender.tenant.upgrade()
        {
            tenant.cache.report(&sender.skill, failure.outcome);
        }
        sender.fail(failure)
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        let Some(mut recorder) = self.recorder.take() else { return };
        if let Some(kind) = self.error {
            recorder.record.outcome = CallOutcome::Failed(kind);
        } else if (self.awaits_answer() || self.is_known_to_go_on()) && !self.is_subscription {
            recorder.record.outcome = CallOutcome::Cancelled;
        }
    }
}

impl Sender {
    /// The error, as a last event if an MCP client needs it so.
    fn fail(self, failure: &Failure) -> Result<Frame<Bytes>, Error> {
        let endpoint = shown_endpoint(&self.skill, &self.route.secrets);
        let message = format!("the reply from {endpoint} was cut short ({failure})");
        let error = Error::new(kind_of(failure), message);
        let event = self.call_stream.and_then(|stream| stream.end(&error, &self.resumable));
        event.map(Frame::data).ok_or(error)
    }
}

fn kind_of(failure: &Failure) -> ErrorKind {
    if failure.is_own_timeout { ErrorKind::Timeout } else { ErrorKind::Interrupted }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        Poll::Ready(match ready!(self.incoming.poll_frame(context)) {
            Some(Ok(frame)) => Some(self.pass(frame)),
            Some(Err(failure)) => Some(self.cut_short(&failure)),
            None => self.end().map(Ok),
        })
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream() && !self.awaits_answer()
    }

    fn size_hint(&self) -> SizeHint {
        if self.awaits_answer() { SizeHint::default() } else { self.incoming.size_hint() }
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").finish_non_exhaustive()
    }
}
