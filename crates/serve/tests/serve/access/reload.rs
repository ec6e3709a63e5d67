//! Which changes to files are taken up, and which leave the old configuration in force.

use std::fs;

use futures_util::FutureExt as _;
use reqwest::Method;
use serde_json::json;

use super::scopes::scope;
use super::{
    OPERATOR, echo_agent, eventually, get_as, reloads, stage_with, until_reloads, with_token,
};
use crate::stage::{CONFIG, Stage, json};

#[tokio::test]
async fn a_file_that_an_editor_replaces_is_taken_up() {
    let stage = stage_with(&echo_agent("echo")).await;
    let server = stage.serve().await;

    stage.write("new", echo_agent("other"));
    fs::rename(stage.path("new"), stage.path(CONFIG)).unwrap();
    until_reloads(&server, "", "ok", 1).await;

    assert_eq!(server.get("/agents/other").await.status(), 200);
    assert!(server.get("/agents/echo").await.status().is_server_error());
}

/// Kubernetes mounts each file as a link through `..data`, and then points that at another folder.
#[cfg(unix)]
#[tokio::test]
async fn a_token_behind_a_swapped_link_replaces_the_old_one() {
    use std::os::unix::fs::symlink;

    let stage = Stage::new().await;
    for version in ["first", "second"] {
        fs::create_dir(stage.path(version)).unwrap();
        stage.write(&format!("{version}/token"), version);
    }
    symlink("first", stage.path("..data")).unwrap();
    symlink("..data/token", stage.path("token")).unwrap();
    let mut options = Stage::options();
    options.token_file = Some(stage.path("token"));
    let server = stage.serve_with(options).await.unwrap();
    assert_eq!(get_as(&server, "first", "/metrics").await.status(), 200);

    symlink("second", stage.path("..data_tmp")).unwrap();
    fs::rename(stage.path("..data_tmp"), stage.path("..data")).unwrap();
    until_reloads(&server, "second", "ok", 1).await;

    assert_eq!(get_as(&server, "first", "/metrics").await.status(), 401);
}

#[tokio::test]
async fn a_file_that_an_mcp_json_names_is_followed() {
    let stage = stage_with("").await;
    let key = format!("${{file:{}}}", stage.path("key").display());
    let entry = json!({"url": "https://shop.test/echo", "headers": {"X-Key": key}});
    stage.write(CONFIG, json!({"mcpServers": {"echo": entry}}).to_string());
    stage.write("key", "first");
    let server = stage.serve_with(with_token()).await.unwrap();

    stage.write("key", "second");
    until_reloads(&server, OPERATOR, "ok", 1).await;

    let sent = json(get_as(&server, OPERATOR, "/agents/echo").await).await;
    assert_eq!(sent, json!({"x-key": "second"}));
}

#[tokio::test]
async fn a_bad_file_leaves_the_old_configuration_in_force_until_it_is_mended() {
    let stage = stage_with(&echo_agent("echo")).await;
    let server = stage.serve().await;
    let would_be_unsafe = format!("{}credentials = {{ bearer = 'a' }}", echo_agent("other"));
    let contents = [Some("agent_id = 'oth"), Some("\u{feff}\r\n"), None, Some(&would_be_unsafe)];

    for (count, content) in (1..).zip(contents) {
        match content {
            Some(content) => stage.write(CONFIG, content),
            None => fs::remove_file(stage.path(CONFIG)).unwrap(),
        }
        until_reloads(&server, "", "failed", count).await;
        assert_eq!(server.get("/agents/echo").await.status(), 200, "{content:?}");
    }
    stage.write(CONFIG, echo_agent("other"));
    until_reloads(&server, "", "ok", 1).await;

    assert_eq!(server.get("/agents/other").await.status(), 200);
    assert_eq!(reloads(&server, "", "failed").await, 4);
}

#[tokio::test]
async fn configured_agents_are_warmed_at_the_start_and_after_a_reload() {
    let agent = |host: &str| echo_agent("echo").replace("shop.test", host);
    let stage = stage_with(&agent("first.test")).await;
    for host in ["first.test", "second.test"] {
        stage.lab.publish_host(host).unwrap();
    }
    let is_warm = |host| stage.lab.web().requests().iter().any(|request| request.host == host);
    let _server = stage.serve().await;
    eventually(async || is_warm("first.test")).await;

    stage.write(CONFIG, format!("{}[[scopes.agents]]\n{}", scope("acme"), agent("second.test")));

    eventually(async || is_warm("second.test")).await;
}

#[tokio::test]
async fn a_scope_is_added_once_its_token_file_appears_and_can_be_removed() {
    let stage = Stage::new().await;
    let server = stage.serve_with(with_token()).await.unwrap();
    let status = async || get_as(&server, "acme-token", "/agents/shop.test,name=a0").await.status();

    stage.write(CONFIG, scope("acme").replace("'acme-token'", "{ file = 'acme.token' }"));
    until_reloads(&server, OPERATOR, "failed", 1).await;
    stage.write("acme.token", "acme-token");
    until_reloads(&server, OPERATOR, "ok", 1).await;
    assert_eq!(status().await, 200);

    stage.write(CONFIG, "# No scopes.");
    fs::remove_file(stage.path("acme.token")).unwrap();
    until_reloads(&server, OPERATOR, "ok", 2).await;
    assert_eq!(status().await, 401);
}

#[tokio::test]
async fn a_subscription_outlasts_a_reload_but_not_its_token() {
    let config = echo_agent("echo").replace("openapi", "mcp");
    let stage = stage_with(&config).await;
    let events = agent_locus_lab::Response::ok("text/event-stream", ": open\n\n").stalled();
    stage.lab.web().serve("https://shop.test/echo", events).unwrap();
    stage.write("token", "first");
    let mut options = Stage::options();
    options.token_file = Some(stage.path("token"));
    let server = stage.serve_with(options).await.unwrap();
    let mut stream = get_as(&server, "first", "/agents/echo").await;
    stream.chunk().await.unwrap().unwrap();

    stage.write(CONFIG, format!("{config}realm = 'prod'"));
    until_reloads(&server, "first", "ok", 1).await;
    stage.write(CONFIG, &config);
    until_reloads(&server, "first", "ok", 2).await;
    assert!(stream.chunk().now_or_never().is_none());

    stage.write("token", "second");
    assert_eq!(stream.chunk().await.unwrap(), None);
}

#[tokio::test]
async fn a_typo_in_one_entry_takes_no_agent_down() {
    let stage = stage_with("").await;
    let servers = |entry| json!({"mcpServers": {"echo": entry, "old": {"url": "htp://x"}}});
    let url = "https://shop.test/echo";
    stage.write(CONFIG, servers(json!({"url": url})).to_string());
    let server = stage.serve_with(with_token()).await.unwrap();

    let typos = [json!({"url": "htp://x"}), json!({"ur": url}), json!({"url": "${NOT_SET}"})];
    for (count, entry) in (1..).zip(typos) {
        stage.write(CONFIG, servers(entry).to_string());
        until_reloads(&server, OPERATOR, "failed", count).await;
        assert_eq!(get_as(&server, OPERATOR, "/agents/echo").await.status(), 200);
    }

    stage.write(CONFIG, servers(json!({"url": url, "headers": {"X-Key": "k"}})).to_string());
    until_reloads(&server, OPERATOR, "ok", 1).await;
}

#[tokio::test]
async fn a_secret_whose_file_is_missing_is_taken_up_once_that_is_there() {
    let stage = stage_with(&echo_agent("echo")).await;
    let server = stage.serve_with(with_token()).await.unwrap();
    let sent = async || json(get_as(&server, OPERATOR, "/agents/echo").await).await;

    let credentials = "credentials = { bearer = { file = 'secret' } }";
    stage.write(CONFIG, format!("{}{credentials}", echo_agent("echo")));
    until_reloads(&server, OPERATOR, "failed", 1).await;
    assert_eq!(sent().await, json!({}));

    stage.write("secret", "s");
    until_reloads(&server, OPERATOR, "ok", 1).await;
    assert_eq!(sent().await, json!({"authorization": "Bearer s"}));
}

#[tokio::test]
async fn a_change_to_a_clients_other_keys_disturbs_nothing() {
    let stage = stage_with("").await;
    let servers = json!({"echo": {"url": "https://shop.test/echo"}});
    let file = |starts: u32| json!({"mcpServers": servers, "numStartups": starts}).to_string();
    stage.write(CONFIG, file(1));
    let server = stage.serve().await;
    server.get("/agents/echo").await;
    let mut events = server.get("/v1/events").await;
    events.chunk().await.unwrap().unwrap();

    // Such a change is counted only if it mends a file that was refused.
    stage.write(CONFIG, "{");
    until_reloads(&server, "", "failed", 1).await;
    stage.write(CONFIG, file(2));
    until_reloads(&server, "", "ok", 1).await;

    let report = json!({"endpoint": "https://shop.test/echo", "outcome": "unreachable"});
    server.request(Method::POST, "/v1/report").body(report.to_string()).send().await.unwrap();
    assert!(events.chunk().await.unwrap().is_some());
}
