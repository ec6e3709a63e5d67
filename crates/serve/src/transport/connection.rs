//! Accepting connections, and serving each within its limits.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{copy, sink};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

use super::listener::{Listener, Stream};
use crate::handler::{Admission, Handler};

const MAX_HEAD_BYTES: usize = 64 << 10;
/// The wait for the head of a connection's first request.
const FIRST_REQUEST_TIME: Duration = Duration::from_secs(10);
/// The same once the server is stopping.
const LAST_REQUEST_TIME: Duration = Duration::from_secs(1);
/// The wait for the head of any later one. It is longer than clients keep an idle connection (Go:
/// 90 s), so that no request meets the close.
const IDLE_TIME: Duration = Duration::from_secs(120);
/// How long a client may leave its reply unread.
const WRITE_TIME: Duration = Duration::from_secs(60);
/// How long input is discarded after the last reply.
const LINGER_TIME: Duration = Duration::from_secs(2);
/// How many connections past the limit are being told so. Any more are closed at once.
const MAX_TURNED_AWAY: usize = 256;
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);

/// The open connections. Dropping this closes them.
pub(crate) struct Connections {
    handler: Arc<Handler>,
    tasks: JoinSet<()>,
    admitted: Arc<Semaphore>,
    turned_away: Arc<Semaphore>,
    draining: CancellationToken,
}

impl Connections {
    pub(crate) fn new(handler: Arc<Handler>, limit: usize) -> Self {
        Self {
            handler,
            tasks: JoinSet::new(),
            admitted: Arc::new(Semaphore::new(limit.min(Semaphore::MAX_PERMITS))),
            turned_away: Arc::new(Semaphore::new(MAX_TURNED_AWAY)),
            draining: CancellationToken::new(),
        }
    }

    pub(crate) async fn accept_from(&mut self, listener: Listener) -> Infallible {
        let mut has_warned = false;
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                Some(_) = self.tasks.join_next() => continue,
            };
            match accepted {
                Ok(stream) => {
                    has_warned = false;
                    self.admit(stream);
                }
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                // Such as having no descriptor left, which trying again at once would not cure.
                Err(error) => {
                    if !has_warned {
                        tracing::warn!("cannot accept a connection: {error}");
                    }
                    has_warned = true;
                    sleep(PAUSE_AFTER_ACCEPT_ERROR).await;
                }
            }
        }
    }

    /// Lets each connection finish its request for up to `limit`. Gives how many had to be cut.
    pub(crate) async fn drain(mut self, limit: Duration) -> usize {
        self.draining.cancel();
        _ = timeout(limit, async { while self.tasks.join_next().await.is_some() {} }).await;
        let unfinished = self.tasks.len();
        self.tasks.shutdown().await;
        unfinished
    }

    fn admit(&mut self, stream: Box<dyn Stream>) {
        let (permit, admission) = match Arc::clone(&self.admitted).try_acquire_owned() {
            Ok(permit) => (permit, Admission::Admitted),
            Err(_) => match Arc::clone(&self.turned_away).try_acquire_owned() {
                Ok(permit) => (permit, Admission::OverLimit),
                Err(_) => return,
            },
        };
        let handler = Arc::clone(&self.handler);
        let draining = self.draining.child_token();
        self.tasks.spawn(async move {
            let _counted = handler.metrics().count_connection();
            serve(stream, &handler, admission, &draining).await;
            drop(permit);
        });
    }
}

async fn serve(
    mut stream: Box<dyn Stream>,
    handler: &Handler,
    admission: Admission,
    draining: &CancellationToken,
) {
    let has_request = AtomicBool::new(false);
    let service = service_fn(|request| {
        has_request.store(true, Ordering::Relaxed);
        async move { Ok::<_, Infallible>(handler.handle(request, admission).await) }
    });
    let result = {
        let mut timed = TimeoutWriter::new(&mut stream);
        timed.set_timeout(Some(WRITE_TIME));
        let timed = pin!(timed);
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIME)
            .max_header_size(MAX_HEAD_BYTES)
            .keep_alive(admission == Admission::Admitted)
            .serve_connection(TokioIo::new(timed), service);
        let mut connection = pin!(connection);
        let has_not_asked_in = async |time| {
            sleep(time).await;
            if has_request.load(Ordering::Relaxed) {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            result = connection.as_mut() => result,
            () = has_not_asked_in(FIRST_REQUEST_TIME) => return,
            () = draining.cancelled() => {
                connection.as_mut().graceful_shutdown();
                tokio::select! {
                    _ = connection => return,
                    () = has_not_asked_in(LAST_REQUEST_TIME) => return,
                }
            }
        }
    };
    // Closing with input unread would reset the connection, and the client would lose our refusal.
    if result.err().is_none_or(|error| error.is_parse()) {
        _ = timeout(LINGER_TIME, copy(&mut stream, &mut sink())).await;
    }
}
