//! MCP's older HTTP+SSE transport.

use agent_locus::router::Body;
use agent_locus::{ConfiguredAgent, Credential, Locus, Protocol, Query};
use agent_locus_lab::Response;
use http::Request;
use http_body_util::BodyExt as _;

use crate::stage::*;

const LATER_EVENT: &str = "event: message\ndata: {}\n\n";

/// Two replicas whose streams name `messages`, in the order in which this host tries them.
async fn serving(messages: &str) -> (Locus, [Replica; 2]) {
    let mut replicas = [Replica::start().await, Replica::start().await];
    for replica in &replicas {
        let events =
            format!(": hello\n\ndata:\n\nevent: endpoint\ndata: {messages}\n\n{LATER_EVENT}");
        replica.serve("/sse", Response::ok("text/event-stream", events).stalled());
        replica.serve("/messages", Response::new(202));
    }
    let urls = replicas.iter().map(|replica| format!("{}/sse", replica.url));
    let agent = ConfiguredAgent::new("billing", Protocol::Mcp, urls).unwrap();
    let builder = Locus::builder().dns(replicas[0].lab.dns_addr());
    let locus = builder.agent(agent.credential(Credential::bearer("token"))).build().unwrap();
    let first = locus.resolve(&Query::new("billing").unwrap()).await.unwrap();
    replicas.sort_by_key(|replica| first.url() != format!("{}/sse", replica.url));
    (locus, replicas)
}

/// The open stream, and the URL that it gives for messages.
async fn connect(locus: &Locus) -> (Body, String) {
    let request = Request::get(ROUTE).body(String::new()).unwrap();
    let mut stream = locus.router().send(request).await.unwrap().into_body();
    let start = stream.frame().await.unwrap().unwrap().into_data().unwrap();
    let start = String::from_utf8(start.into()).unwrap();
    let (named, later) =
        start.strip_prefix("event: endpoint\ndata: ").unwrap().split_once("\n\n").unwrap();
    assert_eq!(later, LATER_EVENT);
    (stream, format!("{ROUTE}{named}"))
}

#[tokio::test]
async fn messages_go_with_the_credentials_to_the_replica_that_has_the_stream() {
    let (locus, [first, second]) = serving("/api/messages?session_id=7").await;
    first.stop().await;
    let (_stream, url) = connect(&locus).await;
    first.lab.restart().await.unwrap();

    assert_eq!(post(&locus, &url).await.unwrap().status, 202);
    let message = second.requests().pop().unwrap();
    assert_eq!(message.path, "/api/messages?session_id=7");
    assert_eq!(message.header("authorization"), Some("Bearer token"));

    second.stop().await;
    post(&locus, &url).await.unwrap_err();
    assert!(first.requests().is_empty());
}

#[tokio::test]
async fn a_session_that_is_not_known_is_an_error() {
    let (locus, [first, _]) = serving("/api/messages").await;
    let request = Request::post(format!("{ROUTE}?locus-session=1"))
        .header("mcp-protocol-version", "2024-11-05");
    let call = r#"{"jsonrpc": "2.0", "id": 1, "method": "ping"}"#;
    let error = send(&locus, request, call).await.unwrap_err();
    assert!(error.to_string().contains("connect again"), "{error}");
    assert!(first.requests().is_empty());
}

#[tokio::test]
async fn a_stream_cannot_send_messages_to_another_origin() {
    let (locus, _replicas) = serving("https://other.test/messages").await;
    let error = get(&locus, ROUTE).await.unwrap_err();
    assert!(error.to_string().contains("within its own origin"), "{error}");
}

#[tokio::test]
async fn no_stream_can_name_another_route() {
    const OWN: &str = "event: endpoint\ndata: /api/messages\n\n";
    const OTHER: &str = "event: endpoint\ndata: /agents/private\n\n";
    let stream = |first: &str| Response::ok("text/event-stream", format!("{first}{OTHER}"));
    for (rest, response, cause) in [
        ("/sse", stream(LATER_EVENT), "`endpoint` event"),
        ("/sse", stream(OWN), "`endpoint` event"),
        ("", stream(""), "`endpoint` event"),
        ("", stream("").header("content-encoding", "gzip"), "compressed"),
    ] {
        let (locus, [only]) = deploy(Protocol::Mcp).await;
        only.serve(rest, response);
        let error = get(&locus, &format!("{ROUTE}{rest}")).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");

        // A Streamable HTTP server may have either path.
        only.serve(rest, Response::ok("text/event-stream", LATER_EVENT));
        assert_eq!(get(&locus, &format!("{ROUTE}{rest}")).await.unwrap().body, LATER_EVENT);
    }
}

#[tokio::test]
async fn nor_can_a_stream_that_is_not_known_to_be_mcp_unless_the_operator_vouches_for_it() {
    const OTHER: &str = "event: endpoint\ndata: /agents/private\n\n";
    let listen = async |locus: &agent_locus::Locus, url: &str| {
        let request = http::Request::get(url).header("accept", "text/event-stream");
        send(locus, request.header("accept-encoding", "gzip"), "").await
    };

    let lab = agent_locus_lab::Lab::start().await.unwrap();
    lab.organisation("shop.test", 2).unwrap();
    let locus = finding(&lab).build().unwrap();
    let a2a = agent_locus::Query::new("shop.test").unwrap().transport(Protocol::A2a);
    let skill = locus.resolve(&a2a).await.unwrap();
    lab.web().serve(skill.url(), Response::ok("text/event-stream", OTHER)).unwrap();
    let error = listen(&locus, &locus.url(&a2a)).await.unwrap_err();
    assert!(error.to_string().contains("`endpoint` event"), "{error}");
    assert_eq!(lab.web().requests().pop().unwrap().header("accept-encoding"), None);

    for (protocol, passes) in [(Protocol::Mcp, false), (Protocol::Https, true)] {
        let (locus, [only]) = deploy(protocol).await;
        only.serve("/feed", Response::ok("text/event-stream", OTHER));
        assert_eq!(listen(&locus, &format!("{ROUTE}/feed")).await.is_ok(), passes);
    }
}
