//! What outlasts a reload.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use agent_locus::{Clock, Locus, SystemClock, Timestamp};
use agent_locus_lab::{DnsFault, Response as Page};
use agent_locus_serve::Server;
use reqwest::Method;
use serde_json::{Value, json};

use super::scopes::scope;
use super::{OPERATOR, echo_agent, eventually, get_as, stage_with, until_reloads, with_token};
use crate::stage::{CONFIG, Running, Stage, json};

const A0: &str = "/agents/shop.test,name=a0";

async fn reload(stage: &Stage, server: &Running, config: &str) {
    stage.write(CONFIG, config);
    until_reloads(server, OPERATOR, "ok", 1).await;
}

async fn post(server: &Running, token: &str, session: Option<&str>, method: &str) -> Value {
    let params = json!({"id": "task-1", "name": "send", "message": {"messageId": "1"}});
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let mut request = server.request(Method::POST, "/agents/own").bearer_auth(token);
    if let Some(session) = session {
        request = request.header("mcp-session-id", session);
    }
    let request = request.header("content-type", "application/json").body(message.to_string());
    json(request.send().await.unwrap()).await
}

fn own_agent(table: &str, protocol: &str, endpoints: &[&str]) -> String {
    format!("[[{table}]]\nagent_id = 'own'\nprotocol = '{protocol}'\nendpoints = {endpoints:?}\n")
}

#[tokio::test]
async fn a_call_in_flight_finishes() {
    let stage = stage_with(&echo_agent("echo")).await;
    let server = stage.serve_with(with_token()).await.unwrap();
    let hold = stage.lab.web().hold("https://shop.test/echo").unwrap();

    let (response, ()) = tokio::join!(get_as(&server, OPERATOR, "/agents/echo"), async {
        hold.reached().await;
        reload(&stage, &server, &echo_agent("other")).await;
        // A second one, so that there has been time to release the first configuration.
        stage.write(CONFIG, "# No agents.");
        until_reloads(&server, OPERATOR, "ok", 2).await;
        hold.release();
    });

    assert_eq!(response.status(), 200);
}

#[tokio::test]
async fn skills_outlast_a_reload_while_dns_is_down_and_there_is_no_store() {
    let stage = stage_with(&scope("acme")).await;
    let server = stage.serve_with(with_token()).await.unwrap();
    for token in [OPERATOR, "acme-token"] {
        assert_eq!(get_as(&server, token, A0).await.status(), 200);
    }
    stage.lab.dns().fail_all(DnsFault::ServFail);

    let agent = format!("[[agents]]\n{}credentials = {{ bearer = 'a' }}\n", echo_agent("echo"));
    reload(&stage, &server, &format!("{agent}{}{}", scope("acme"), scope("late"))).await;

    for token in [OPERATOR, "acme-token"] {
        assert_eq!(get_as(&server, token, A0).await.status(), 200, "{token}");
    }
    assert!(get_as(&server, "late-token", A0).await.status().is_server_error());
}

#[tokio::test]
async fn a_skill_does_not_outlast_its_allowance() {
    let stage = stage_with(&scope("acme")).await;
    let server = stage.serve_with(with_token()).await.unwrap();
    assert_eq!(get_as(&server, "acme-token", A0).await.status(), 200);

    reload(&stage, &server, &scope("acme").replace("allow", "# allow")).await;

    assert!(get_as(&server, "acme-token", A0).await.status().is_server_error());
}

#[tokio::test]
async fn an_mcp_session_follows_its_agent_and_stays_in_its_scope() {
    let stage = Stage::new().await;
    for name in ["old", "new"] {
        let server = stage.lab.web().handle(&format!("https://shop.test/{name}"), move |request| {
            let opens = String::from_utf8_lossy(&request.body).contains("\"initialize\"");
            let is_known = opens || request.header("mcp-session-id") == Some(name);
            let (status, result) = if is_known { (200, name) } else { (404, "no such session") };
            let reply = Page::json(json!({"jsonrpc": "2.0", "id": 1, "result": {"at": result}}));
            reply.status(status).header("mcp-session-id", name)
        });
        server.unwrap();
    }
    let config = |url| {
        let agent = own_agent("scopes.agents", "mcp", &[url]);
        format!("{}{agent}{}{agent}", scope("acme"), scope("guest"))
    };
    stage.write(CONFIG, config("https://shop.test/old"));
    let server = stage.serve_with(with_token()).await.unwrap();
    post(&server, "acme-token", None, "initialize").await;

    reload(&stage, &server, &config("https://shop.test/new")).await;

    let own = post(&server, "acme-token", Some("old"), "tools/call").await;
    assert_eq!(own["result"]["at"], "new");
    let anothers = post(&server, "guest-token", Some("old"), "tools/call").await;
    assert_eq!(anothers["result"]["at"], "no such session");
}

#[tokio::test]
async fn an_a2a_task_stays_with_its_replica() {
    let stage = Stage::new().await;
    let urls: Vec<_> = (0..32).map(|n| format!("https://shop.test/replica{n}")).collect();
    for url in &urls {
        let task = json!({"kind": "task", "id": "task-1", "contextId": "c", "at": url});
        let reply = Page::json(json!({"jsonrpc": "2.0", "id": 1, "result": task}));
        stage.lab.web().handle(url, move |_| reply.clone()).unwrap();
    }
    let urls: Vec<_> = urls.iter().map(String::as_str).collect();
    stage.write(CONFIG, own_agent("agents", "a2a", &urls));
    let server = stage.serve_with(with_token()).await.unwrap();
    let replica_of =
        async |method| post(&server, OPERATOR, None, method).await["result"]["at"].take();
    // The task is made while the replica that this host prefers is left out.
    let preferred = replica_of("agent/getAuthenticatedExtendedCard").await;
    let others: Vec<_> = urls.iter().copied().filter(|url| preferred != *url).collect();
    reload(&stage, &server, &own_agent("agents", "a2a", &others)).await;
    let owner = replica_of("message/send").await;

    stage.write(CONFIG, own_agent("agents", "a2a", &urls));
    until_reloads(&server, OPERATOR, "ok", 2).await;

    assert_ne!(owner, preferred);
    assert_eq!(replica_of("tasks/get").await, owner);
}

/// It lives as long as any part of its configuration does.
#[derive(Debug)]
struct CountedClock(Arc<AtomicUsize>);

impl Clock for CountedClock {
    fn now(&self) -> Timestamp {
        SystemClock.now()
    }
}

impl Drop for CountedClock {
    fn drop(&mut self) {
        self.0.fetch_add(1, SeqCst);
    }
}

#[tokio::test]
async fn a_replaced_configuration_is_freed() {
    let stage = Stage::new().await;
    let config = |retries: usize| {
        let (dns, port) = (stage.lab.dns_addr(), stage.lab.https_port());
        format!(
            "retries = {retries}\nstore = 'store'\nca_file = 'ca.pem'\nallow = '127.0.0.0/8'
            dns = '{dns}'\nhttps_port = {port}\n[[agents]]\n{}{}",
            echo_agent("echo"),
            scope("acme")
        )
    };
    stage.write(CONFIG, config(0));
    let freed = Arc::new(AtomicUsize::new(0));
    let (path, counter) = (stage.path(CONFIG), Arc::clone(&freed));
    let load = move || {
        let lookup = |name: &str| (name == "LOCUS_CONFIG").then(|| path.clone().into());
        let settings = agent_locus::settings::Settings::default().over_environment(lookup)?;
        Ok((Locus::builder().clock(CountedClock(Arc::clone(&counter))), settings))
    };
    let server = Server::bind(with_token(), load).await.unwrap();
    let url = format!("{}{A0}", server.address().url());
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();

    let reloading = async {
        for count in 1..=3 {
            for token in [OPERATOR, "acme-token"] {
                assert_eq!(client.get(&url).bearer_auth(token).send().await.unwrap().status(), 200);
            }
            stage.write(CONFIG, config(count));
            eventually(async || freed.load(SeqCst) == count).await;
        }
    };
    server.run(reloading).await.unwrap();
}
