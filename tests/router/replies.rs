//! What passes between the caller and the agent unchanged, and what cannot.

use agent_locus::{ConfiguredAgent, Protocol};
use agent_locus_lab::Response;
use http::Request;

use crate::stage::*;

#[tokio::test]
async fn an_agents_own_errors_and_encodings_reach_the_caller_as_they_are() {
    let (locus, [first, second]) = deploy(Protocol::Https).await;
    for status in [400, 401, 404, 422, 429] {
        let response = Response::new(status).header("content-encoding", "gzip").body("not gzip");
        first.serve("", response.header("locus-endpoint", "forged"));
        let reply = get(&locus, ROUTE).await.unwrap();
        assert_eq!((reply.status, &reply.body[..]), (status, &b"not gzip"[..]));
        assert_eq!((reply.header("content-encoding"), reply.endpoint()), ("gzip", &*first.url));
    }
    assert_eq!((first.requests().len(), second.requests().len()), (5, 0));
}

#[tokio::test]
async fn only_end_to_end_headers_are_passed_on() {
    let (locus, [only]) = deploy(Protocol::Https).await;
    let request = Request::put(ROUTE)
        .header("host", "locus.invalid")
        .header("connection", "keep-alive, x-hop")
        .header("x-hop", "1")
        .header("proxy-authorization", "Basic eA==")
        .header("traceparent", "00-1-2-01");
    send(&locus, request, "body").await.unwrap();
    let [seen] = &only.requests()[..] else { panic!() };
    assert_eq!(
        (seen.method.as_str(), &*seen.host, &seen.body[..]),
        ("PUT", "127.0.0.1", &b"body"[..])
    );
    let headers = ["traceparent", "x-hop", "proxy-authorization", "accept-encoding"];
    assert_eq!(headers.map(|name| seen.header(name)), [Some("00-1-2-01"), None, None, None]);
}

#[tokio::test]
async fn a_location_beneath_the_endpoint_leads_through_the_route() {
    let (locus, [only]) = deploy(Protocol::Https).await;
    let origin = only.url.trim_end_matches("/api");
    for (written, expected) in [
        ("7", "/agents/billing/orders/7".to_owned()),
        (&format!("{}/orders/7?full=1", only.url), "/agents/billing/orders/7?full=1".to_owned()),
        ("/apiary", format!("{origin}/apiary")),
        ("https://other.test/api/x", "https://other.test/api/x".to_owned()),
    ] {
        only.serve("/orders/", Response::redirect(303, written));
        let reply = post(&locus, &format!("{ROUTE}/orders/")).await.unwrap();
        assert_eq!((reply.status, reply.header("location")), (303, &*expected));
    }
}

#[tokio::test]
async fn a_location_does_not_show_the_key_in_a_configured_url() {
    let only = Replica::start().await;
    let agent = ConfiguredAgent::new("billing", Protocol::Https, [format!("{}?key=k", only.url)]);
    let locus = guarded(&only.lab).agent(agent.unwrap()).build().unwrap();
    for (written, expected) in
        [("/api/?key=k", "/agents/billing/"), ("/api/?key=k&page=2", "/agents/billing/?page=2")]
    {
        only.serve("", Response::redirect(301, written));
        assert_eq!(get(&locus, ROUTE).await.unwrap().header("location"), expected);
    }
}

#[tokio::test]
async fn an_agent_cannot_redirect_its_caller_to_another_route() {
    let (locus, [only]) = deploy(Protocol::Https).await;
    for written in [
        "http://locus.invalid/agents/private",
        "//LOCUS.invalid:80/agents/private",
        "http://locus.invalid:99999/agents/private",
    ] {
        only.serve("", Response::redirect(307, written));
        let reply = post(&locus, ROUTE).await.unwrap();
        assert_eq!((reply.status, reply.headers.get("location")), (307, None), "{written}");
    }
}

#[tokio::test]
async fn a_redirect_that_keeps_the_request_is_followed_within_the_origin() {
    let (locus, [only]) = deploy(Protocol::Https).await;
    only.serve("", Response::redirect(307, "/api/"));
    only.serve("/", Response::json("{}"));
    assert_eq!(post(&locus, ROUTE).await.unwrap().status, 200);
    assert_eq!(only.requests()[1].body, "{}");

    only.serve("/", Response::redirect(307, "/api"));
    assert_eq!(post(&locus, ROUTE).await.unwrap().status, 307);
}

#[tokio::test]
async fn a_search_that_ends_at_a_configured_agent_does_not_show_the_key_in_its_path() {
    const KEY: &str = "k7Qw9Zr2Lm4Xv8Tb1Nc6Hd3Fs5Jp0AyE";
    let only = Replica::start().await;
    only.serve(&format!("/{KEY}"), Response::json("{}"));
    let agent = ConfiguredAgent::new("billing", Protocol::Https, [format!("{}/{KEY}", only.url)]);
    let locus = guarded(&only.lab).agent(agent.unwrap()).build().unwrap();

    let reply = get(&locus, "http://locus.invalid/agents/*,name=billing").await.unwrap();

    assert_eq!(reply.endpoint(), only.url.replace("api", "[hidden]"));
}

#[tokio::test]
async fn an_open_reply_does_not_keep_its_handle_in_use() {
    let (locus, [only]) = deploy(Protocol::Https).await;
    only.serve("", Response::json("{").stalled());
    let request = Request::get(ROUTE).body(String::new()).unwrap();
    let reply = locus.router().observe(|_| {}).send(request).await.unwrap();

    assert!(!locus.is_shared());
    drop(locus);
    only.stop().await;

    let error = reply.into_body().bytes(100).await.unwrap_err();
    assert!(error.to_string().contains(&only.url), "{error}");
}
