//! `[[scopes]]`: a token for each tenant, and nothing shared between them.

use serde_json::json;

use super::{OPERATOR, echo_agent, get_as, nothing, refusal, stage_with, with_token};
use crate::stage::{CONFIG, Stage, json};

/// A scope that may reach the lab. Its token is its name and `-token`.
pub(super) fn scope(name: &str) -> String {
    format!("[[scopes]]\nname = '{name}'\ntoken = '{name}-token'\nallow = '127.0.0.0/8'\n")
}

#[tokio::test]
async fn each_scope_has_its_own_agents_and_credentials() {
    let (echo, other) = (echo_agent("echo"), echo_agent("other"));
    let (acme, guest) = (scope("acme"), scope("guest"));
    let stage = stage_with(&format!(
        "credentials = [{{ prefix = 'https://shop.test', bearer = 'operators' }}]
        [[agents]]\n{echo}[[agents]]\n{other}
        {acme}credentials = [{{ prefix = 'https://shop.test', header = 'x-key', api_key = 'acmes' }}]
        [[scopes.agents]]\n{echo}
        {guest}[[scopes.agents]]\n{echo}"
    ))
    .await;
    let server = stage.serve_with(with_token()).await.unwrap();
    let sent = async |token| json(get_as(&server, token, "/agents/echo").await).await;

    assert_eq!(sent(OPERATOR).await, json!({"authorization": "Bearer operators"}));
    assert_eq!(sent("acme-token").await, json!({"x-key": "acmes"}));
    assert_eq!(sent("guest-token").await, nothing());
    assert_eq!(get_as(&server, OPERATOR, "/agents/other").await.status(), 200);
    assert!(get_as(&server, "acme-token", "/agents/other").await.status().is_server_error());
    assert_eq!(get_as(&server, "acme-token", "/metrics").await.status(), 403);
}

#[tokio::test]
async fn a_scope_has_neither_the_allowances_nor_the_skills_of_another() {
    let guest = "[[scopes]]\nname = 'guest'\ntoken = 'guest-token'";
    let stage = stage_with(&format!("{}{}{guest}", scope("acme"), scope("late"))).await;
    let server = stage.serve_with(with_token()).await.unwrap();
    let status = async |token| get_as(&server, token, "/agents/shop.test,name=a0").await.status();
    assert_eq!(status(OPERATOR).await, 200);
    assert_eq!(status("acme-token").await, 200);

    assert!(status("guest-token").await.is_server_error());
    stage.lab.reset_logs();
    assert_eq!(status("acme-token").await, 200);
    assert_eq!(stage.lab.dns().query_count(), 0);
    assert_eq!(status("late-token").await, 200);
    assert_ne!(stage.lab.dns().query_count(), 0);
}

#[tokio::test]
async fn with_scopes_nobody_is_the_operator_without_its_token() {
    let stage = stage_with("[[scopes]]\nname = 'acme'\ntoken = { file = 'acme.token' }").await;
    stage.write("acme.token", "acme-token\n");
    let server = stage.serve().await;

    assert_eq!(server.get("/metrics").await.status(), 401);
    assert_eq!(get_as(&server, "acme-token", "/metrics").await.status(), 403);
}

#[tokio::test]
async fn a_scope_that_cannot_be_used_is_named() {
    let acme = scope("acme");
    let cases = [
        (
            format!("{acme}{acme}"),
            "scopes at line 5: scope \"acme\": an earlier scope has this name",
        ),
        (format!("scope = 'acme'\n{acme}"), "scope \"acme\" has the name of the operator's"),
        (scope("operator"), "scope \"operator\" has another's token"),
        (scope(""), "a tenant needs a name"),
        (format!("{acme}store = 'x'"), "unknown field `store`"),
        (acme.replace("127.0.0.0/8", "127.0.0.0/99"), "scopes at line 1: scope \"acme\": "),
        ("[[scopes]]\nname = 'acme'".into(), "missing field `token`"),
        (acme.replace("'acme-token'", "''"), "the token of scope \"acme\": "),
        (acme.replace("'acme-token'", "{ file = 'absent' }"), "absent"),
    ];
    let stage = Stage::new().await;
    for (config, expected) in cases {
        stage.write(CONFIG, &config);

        let error = refusal(&stage, with_token()).await;

        assert!(error.contains(expected) && !error.contains("-token"), "{config}: {error}");
    }
}
