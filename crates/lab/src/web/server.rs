//! Connects hyper to the lab's responses.

use std::{convert::Infallible, future::pending, sync::Arc, time::Duration};

use http_body_util::BodyExt;
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
};
use tokio_util::sync::CancellationToken;

use super::{HttpRequest, Tls, Web, controls::Reaction, response::Outgoing};
use crate::control::Tasks;

const KEPT_BODY_BYTES: usize = 64 << 10;
/// Keeps the loop from spinning while the process is out of file descriptors.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(10);

pub(crate) async fn accept(
    listener: TcpListener,
    tls: Option<Arc<Tls>>,
    web: Arc<Web>,
    tasks: Tasks,
) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => tasks.spawn(greet(stream, tls.clone(), web.clone())),
            Err(_) => tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await,
        }
    }
}

async fn greet(stream: TcpStream, tls: Option<Arc<Tls>>, web: Arc<Web>) {
    web.count_connection();
    let http1_only = web.is_http1_only();
    let Some(tls) = tls else { return converse(stream, http1_only, web).await };
    if let Ok(stream) = tls.acceptor(http1_only).accept(stream).await {
        converse(stream, http1_only, web).await;
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    http1_only: bool,
    web: Arc<Web>,
) {
    let hang_up = CancellationToken::new();
    let service = service_fn(|request| respond(request, web.clone(), hang_up.clone()));
    let builder = auto::Builder::new(TokioExecutor::new());
    let builder = if http1_only { builder.http1_only() } else { builder };
    hang_up.run_until_cancelled(builder.serve_connection(TokioIo::new(stream), service)).await;
}

async fn respond(
    request: http::Request<Incoming>,
    web: Arc<Web>,
    hang_up: CancellationToken,
) -> Result<Outgoing, Infallible> {
    let (head, mut body) = request.into_parts();
    let mut kept = Vec::new();
    // Answering before the body has been read could reset a client that is still sending.
    while let Some(Ok(frame)) = body.frame().await {
        kept.extend(frame.data_ref().into_iter().flatten().take(KEPT_BODY_BYTES - kept.len()));
    }
    let (reaction, wait) = web.receive(HttpRequest::unanswered(head, kept.into()));
    wait.over().await;
    match reaction {
        Reaction::Send(response) => return Ok(response),
        Reaction::HangUp => hang_up.cancel(),
        Reaction::Ignore => {}
    }
    pending().await
}
