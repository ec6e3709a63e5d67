//! `/agents/...`

use agent_locus_lab::Response;
use reqwest::Method;

use crate::stage::{CONFIG, Stage, json};
use crate::wire::{ROUTE, billing_at, configure_billing};

const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

#[tokio::test]
async fn a_call_reaches_its_agent_with_its_trace_and_without_this_servers_origin() {
    let stage = Stage::new().await;
    let url = configure_billing(&stage);
    let server = stage.serve().await;

    let request = server.request(Method::POST, &format!("{ROUTE}?page=2")).body("order");
    let request = request.header("traceparent", TRACEPARENT).header("origin", &server.url);
    let response = request.send().await.unwrap();

    assert_eq!(response.status(), 200);
    assert_eq!(response.headers()["locus-endpoint"], url);
    assert_eq!(response.headers()["content-security-policy"], "sandbox");
    let requests = stage.lab.web().requests();
    let seen = requests.iter().find(|request| request.method == Method::POST).unwrap();
    assert_eq!((seen.path.as_str(), &seen.body[..]), ("/api?page=2", &b"order"[..]));
    assert_eq!((seen.header("traceparent"), seen.header("origin")), (Some(TRACEPARENT), None));
}

#[tokio::test]
async fn a_route_to_no_agent_gives_a_problem_document() {
    let stage = Stage::new().await;
    let server = stage.serve().await;

    let response = server.get("/agents/shop.test,name=nobody").await;

    assert_eq!(response.status(), 502);
    assert_eq!(json(response).await["kind"], "no-match");
    server.stop().await.unwrap().unwrap();
}

#[tokio::test]
async fn a_url_in_a_route_is_allowed_nothing_for_being_there() {
    let stage = Stage::new().await;
    let server = stage.serve().await;
    let target = format!("http%3A%2F%2F127.0.0.1%3A{}%2Fmcp", stage.lab.http_port());

    let response = server.get(&format!("/agents/{target}")).await;

    assert_eq!(response.status(), 502);
    assert_eq!(stage.lab.web().connection_count(), 0);
}

#[tokio::test]
async fn an_agents_card_names_the_host_that_its_client_called() {
    let stage = Stage::new().await;
    let config = billing_at("http://127.0.0.1:{port}/a2a").replace("'https'", "'a2a'");
    stage.write(CONFIG, config.replace("{port}", &stage.lab.http_port().to_string()));
    let server = stage.serve().await;

    let request = server.request(Method::GET, &format!("{ROUTE}/.well-known/agent-card.json"));
    let card = json(request.header("host", "localhost:7420").send().await.unwrap()).await;

    let url = card["supportedInterfaces"][0]["url"].as_str().unwrap();
    assert!(url.starts_with("http://localhost:7420/agents/billing"), "{url}");
}

#[tokio::test]
async fn an_agent_cannot_redirect_its_caller_to_another_route() {
    let stage = Stage::new().await;
    let url = configure_billing(&stage);
    let server = stage.serve().await;

    for own in [server.url.clone(), server.url.replace("127.0.0.1", "LOCALHOST")] {
        let redirect = Response::redirect(303, &format!("{own}/agents/private"));
        stage.lab.web().serve(&url, redirect).unwrap();
        let response = server.get(ROUTE).await;
        assert_eq!(response.status(), 303);
        assert_eq!(response.headers().get("location"), None, "{own}");
    }
}

/// A socket that holds a port for a server. Both reuse the address, and this one does not listen.
fn reserve_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

async fn serve_at(stage: &Stage, address: &str) -> crate::stage::Running {
    let mut options = Stage::options();
    options.listen = address.parse().unwrap();
    stage.serve_with(options).await.unwrap()
}

#[tokio::test]
async fn a_route_that_leads_back_to_the_server_is_refused() {
    let stage = Stage::new().await;
    let (_reserved, address) = reserve_port();
    stage.write(CONFIG, billing_at(&format!("http://{address}{ROUTE}")));
    let server = serve_at(&stage, &address).await;

    let response = server.request(Method::POST, ROUTE).send().await.unwrap();

    assert_eq!(response.status(), 508);
    assert_eq!(json(response).await["kind"], "loop");
}

#[tokio::test]
async fn so_is_one_that_leads_back_through_another_server() {
    let (near, far) = (Stage::new().await, Stage::new().await);
    let (_reserved, address) = reserve_port();
    far.write(CONFIG, billing_at(&format!("http://{address}{ROUTE}")));
    let far_server = far.serve().await;
    near.write(CONFIG, billing_at(&format!("{}{ROUTE}", far_server.url)));
    let server = serve_at(&near, &address).await;

    let response = server.request(Method::POST, ROUTE).send().await.unwrap();

    assert_eq!(response.status(), 508);
}

#[tokio::test]
async fn so_is_a_card_that_the_server_would_fetch_from_itself() {
    let stage = Stage::new().await;
    let (_reserved, address) = reserve_port();
    let card = format!("http://{address}{ROUTE}/.well-known/agent-card.json");
    stage.write(CONFIG, format!("[[agents]]\nagent_id = 'billing'\nagent_card = '{card}'"));
    let server = serve_at(&stage, &address).await;

    let problem = json(server.get(ROUTE).await).await;

    assert!(problem["detail"].as_str().unwrap().contains("508"), "{problem}");
}

#[tokio::test]
async fn one_server_may_route_through_another() {
    let (near, far) = (Stage::new().await, Stage::new().await);
    configure_billing(&far);
    let far_server = far.serve().await;
    near.write(CONFIG, billing_at(&format!("{}{ROUTE}", far_server.url)));

    assert_eq!(near.serve().await.get(ROUTE).await.status(), 200);
}
