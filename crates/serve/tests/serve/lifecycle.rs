//! Listening and stopping.

use std::time::Duration;

use agent_locus_lab::{HttpFault, Response};
use agent_locus_serve::Error;
use reqwest::Method;
use tokio::net::TcpStream;

use crate::stage::{CONFIG, Stage};
use crate::wire::{ROUTE, billing_at, configure_billing, rest_of, send, until};

const CALL: &str = "POST /agents/billing HTTP/1.1\r\nhost: localhost\r\n\r\n";

async fn until_called(stage: &Stage) {
    until(|| stage.lab.web().requests().iter().any(|it| it.method == Method::POST)).await;
}

#[tokio::test]
async fn a_call_in_flight_finishes_after_the_listener_has_closed() {
    let stage = Stage::new().await;
    let held = stage.lab.web().hold(&configure_billing(&stage)).unwrap();
    let server = stage.serve().await;
    let address = server.url.replace("http://", "");
    let idle = send(&server, "").await;
    let call = send(&server, CALL).await;
    until_called(&stage).await;

    let stopped = server.stop();
    assert_eq!(rest_of(idle).await, "");
    TcpStream::connect(address).await.unwrap_err();
    assert!(!stopped.is_finished());
    drop(held);

    assert!(rest_of(call).await.starts_with("HTTP/1.1 200"));
    stopped.await.unwrap().unwrap();
}

#[tokio::test]
async fn half_of_a_requests_head_does_not_hold_up_the_stop() {
    let stage = Stage::new().await;
    let mut options = Stage::options();
    options.drain_time = Duration::from_secs(3600);
    let server = stage.serve_with(options).await.unwrap();
    let _stalled = send(&server, "GET /healthz HT").await;
    server.get("/healthz").await;

    tokio::time::timeout(Duration::from_secs(60), server.stop()).await.unwrap().unwrap().unwrap();
}

#[tokio::test]
async fn a_probe_may_have_any_host_or_none() {
    let stage = Stage::new().await;
    let server = stage.serve().await;

    for head in ["GET /readyz HTTP/1.0\r\n\r\n", "GET /healthz HTTP/1.0\r\nhost: locus.svc\r\n\r\n"]
    {
        assert!(rest_of(send(&server, head).await).await.starts_with("HTTP/1.0 200"));
    }
}

#[tokio::test]
async fn a_call_that_outlasts_the_drain_time_is_cut() {
    let stage = Stage::new().await;
    stage.lab.web().fail(&configure_billing(&stage), HttpFault::Silence).unwrap();
    let mut options = Stage::options();
    options.drain_time = Duration::ZERO;
    let server = stage.serve_with(options).await.unwrap();
    let call = send(&server, CALL).await;
    until_called(&stage).await;

    server.stop().await.unwrap().unwrap();

    assert_eq!(rest_of(call).await, "");
}

#[tokio::test]
async fn an_mcp_clients_subscription_ends_cleanly_and_holds_nothing_up() {
    let stage = Stage::new().await;
    let url = configure_billing(&stage);
    stage.write(CONFIG, billing_at(&url).replace("'https'", "'mcp'"));
    stage.lab.web().serve(&url, Response::ok("text/event-stream", ": open\n\n").stalled()).unwrap();
    let mut options = Stage::options();
    options.drain_time = Duration::from_secs(3600);
    let server = stage.serve_with(options).await.unwrap();
    let request = server.request(Method::GET, ROUTE).header("accept", "text/event-stream");
    let mut stream = request.send().await.unwrap();
    assert_eq!(stream.chunk().await.unwrap().unwrap(), ": open\n\n");

    server.stop().await.unwrap().unwrap();

    assert_eq!(stream.chunk().await.unwrap(), None);
}

#[tokio::test]
async fn a_get_that_an_mcp_agent_answers_with_a_document_is_a_call_like_any_other() {
    let stage = Stage::new().await;
    let url = configure_billing(&stage);
    stage.write(CONFIG, billing_at(&url).replace("'https'", "'mcp'"));
    let held = stage.lab.web().hold(&url).unwrap();
    let server = stage.serve().await;
    let call = send(&server, CALL.replace("POST", "GET")).await;
    until(|| stage.lab.web().requests().iter().any(|it| it.method == Method::GET)).await;

    let _stopped = server.stop();
    drop(held);

    assert!(rest_of(call).await.ends_with("{}"));
}

#[tokio::test]
async fn a_port_that_is_taken_is_named_in_the_error() {
    let stage = Stage::new().await;
    let first = stage.serve().await;
    let address = first.url.trim_start_matches("http://");
    let mut options = Stage::options();
    options.listen = address.parse().unwrap();

    let error = stage.serve_with(options).await.err().unwrap();

    assert!(
        matches!(error, Error::Listen { .. }) && error.to_string().contains(address),
        "{error}"
    );
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::PermissionsExt as _;

    use tokio::io::AsyncWriteExt as _;
    use tokio::net::UnixStream;

    use super::*;
    use crate::stage::Running;

    async fn serve(stage: &Stage) -> Result<Running, Error> {
        let mut options = Stage::options();
        options.listen = format!("unix:{}", stage.path("socket").display()).parse().unwrap();
        stage.serve_with(options).await
    }

    #[tokio::test]
    async fn a_socket_is_private_takes_any_host_and_goes_with_its_server() {
        let stage = Stage::new().await;
        configure_billing(&stage);
        let path = stage.path("socket");
        let server = serve(&stage).await.unwrap();

        let mut stream = UnixStream::connect(&path).await.unwrap();
        let request = b"GET /agents/billing HTTP/1.1\r\nhost: any\r\nconnection: close\r\n\r\n";
        stream.write_all(request).await.unwrap();

        assert!(rest_of(stream).await.starts_with("HTTP/1.1 200"));
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        server.stop().await.unwrap().unwrap();
        assert!(!path.exists());
    }

    #[tokio::test]
    async fn only_the_socket_of_a_killed_server_is_replaced() {
        let stage = Stage::new().await;
        let path = stage.path("socket");
        stage.write("socket", "notes");
        assert!(serve(&stage).await.is_err());
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "notes");

        std::fs::remove_file(&path).unwrap();
        drop(std::os::unix::net::UnixListener::bind(&path).unwrap());
        let _live = serve(&stage).await.unwrap();

        assert!(serve(&stage).await.is_err());
        UnixStream::connect(&path).await.unwrap();
    }
}
