//! When a server refuses to start without a token.

use super::{echo_agent, refusal, stage_with, with_token};
use crate::stage::{CONFIG, Stage};

#[tokio::test]
async fn every_kind_of_credential_needs_a_token_or_the_flag() {
    let agent = |keys: &str| format!("[[agents]]\nagent_id = 'a'\n{keys}");
    let credential = |keys: &str| format!("[[credentials]]\nprefix = 'https://shop.test'\n{keys}");
    let configs = [
        credential("bearer = 's3cret'"),
        credential("user = 'me'\npassword = 's3cret'"),
        credential("header = 'x-key'\napi_key = { file = 'key' }"),
        credential("oauth = { issuer = 'https://shop.test', client_id = 'a', client_secret = 's3cret' }"),
        format!("[[agents]]\n{}credentials = {{ bearer = 's3cret' }}", echo_agent("echo")),
        agent("protocol = 'mcp'\nendpoint = 'https://shop.test/mcp?key=s3cret'"),
        agent("protocol = 'mcp'\nendpoint = 'https://shop.test/s3cret0123456789/mcp'"),
        agent("agent_card = 'https://shop.test/card.json?sig=s3cret'"),
        agent("agent_card = { name = 'a', endpoint = 'https://shop.test/a2a?key=s3cret' }"),
        "registries = ['ard=https://shop.test/ard?token=s3cret']".into(),
        "allow_list = 'https://shop.test/approved.csv?token=s3cret'".into(),
        "proxy = 'http://me:s3cret@shop.test:3128'".into(),
        r#"{"mcpServers": {"a": {"url": "https://shop.test/mcp", "headers": {"X-Key": "s3cret"}}}}"#
            .into(),
    ];
    let stage = Stage::new().await;
    for config in configs {
        stage.write(CONFIG, &config);

        let error = refusal(&stage, Stage::options()).await;

        for advice in ["has credentials", "--token-file", "unix:PATH", "--no-auth"] {
            assert!(error.contains(advice), "{config}: {error}");
        }
        assert!(!error.contains("s3cret"), "{error}");
    }
    stage.serve_with(with_token()).await.unwrap();
    let mut options = Stage::options();
    options.no_auth = true;
    assert_eq!(stage.serve_with(options).await.unwrap().get("/metrics").await.status(), 200);
}

#[tokio::test]
async fn an_agent_and_a_private_ca_are_no_credentials() {
    let agent = echo_agent("echo");
    let stage =
        stage_with(&format!("[[agents]]\n{agent}credentials = {{ ca_file = 'ca.pem' }}")).await;

    assert_eq!(stage.serve().await.get("/agents/echo").await.status(), 200);
}

#[tokio::test]
async fn listening_beyond_loopback_needs_a_token() {
    let stage = Stage::new().await;
    for address in ["0.0.0.0:0", "[::]:0"] {
        let mut options = Stage::options();
        options.listen = address.parse().unwrap();

        let error = refusal(&stage, options).await;

        assert!(error.starts_with(&format!("other hosts can reach {address}; require")), "{error}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_private_socket_needs_no_token() {
    let stage = stage_with("credentials = [{ prefix = 'https://shop.test', bearer = 'a' }]").await;
    let mut options = Stage::options();
    options.listen = agent_locus_serve::ListenAddress::Unix(stage.path("socket"));

    stage.serve_with(options).await.unwrap().stop().await.unwrap().unwrap();
}

#[tokio::test]
async fn options_that_contradict_each_other_are_refused() {
    let stage = Stage::new().await;
    let mut options = with_token();
    options.no_auth = true;
    assert!(refusal(&stage, options).await.starts_with("--no-auth cannot go with a token"));

    let mut options = with_token();
    options.token_file = Some(stage.path("token"));
    assert!(refusal(&stage, options).await.ends_with("not both"));
}
