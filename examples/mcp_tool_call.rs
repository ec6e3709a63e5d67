//! From a domain to the result of an MCP tool, with rmcp over the guarded client.
//!
//! `cargo run --example mcp_tool_call -- TARGET TOOL JSON` calls a real server, with the `LOCUS_*`
//! settings. With no arguments it calls one in the lab, before and after it moves.

use std::time::Duration;

use agent_locus::http::McpSession;
use agent_locus::{Builder, Locus, Protocol, Query};
use agent_locus_lab::mcp::{Era, McpServer};
use agent_locus_lab::{Lab, Response};
use anyhow::{Context, Result, bail, ensure};
use rmcp::model::{CallToolRequestParams, CallToolResult};

/// Without one, a server that never replies would hold the call for ever.
const DEADLINE: Duration = Duration::from_secs(60);

async fn call(locus: &Locus, target: &str, tool: &str, arguments: &str) -> Result<CallToolResult> {
    let query = Query::new(target)?.transport(Protocol::Mcp).deadline(DEADLINE);
    let arguments = serde_json::from_str(arguments).context("the arguments are a JSON object")?;
    let request = &CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);

    let client = &locus.http_client().await?;
    // A tool may act, so this is not `idempotent`: it is repeated only if the tool was never asked.
    let invocation = locus.invoke(&query, |skill| async move {
        let session = client.mcp(skill.url()).await?;
        // rmcp learns from the list which arguments have to be sent as headers too.
        session.tools().await.map_err(|error| McpSession::failure(&error).not_sent())?;
        let result = session.server().call_tool(request.clone()).await;
        result.map_err(|error| McpSession::failure(&error))
    });
    Ok(invocation.await?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let (target, tool, arguments) = match &words[..] {
        [] => return in_the_lab().await,
        [target, tool, arguments] => (target, tool, arguments),
        _ => bail!("usage: mcp_tool_call [TARGET TOOL JSON]"),
    };
    let locus = Builder::from_env()?.build()?;
    let result = call(&locus, target, tool, arguments).await;
    // What a failure has taught is stored too.
    locus.shutdown().await?;
    eprintln!("rediscoveries: {}", locus.stats().rediscoveries);
    let result = result?;
    println!("{}", serde_json::to_string(&result)?);
    ensure!(result.is_error != Some(true), "the tool reports an error");
    Ok(())
}

async fn in_the_lab() -> Result<()> {
    let lab = Lab::start().await?;
    let locus = Locus::builder()
        .dns(lab.dns_addr())
        .root_certificates(lab.ca_pem())
        .https_port(lab.https_port())
        .allow("127.0.0.1".parse()?)
        .build()?;

    let homes =
        [("https://old.shop.test/mcp", Era::Legacy), ("https://new.shop.test/mcp", Era::Modern)];
    for (url, era) in homes {
        lab.publish_aid("shop.test", "mcp", url)?;
        McpServer::new("notes", era).tools(["route"]).serve(lab.web(), url)?;

        let result = call(&locus, "shop.test", "route", r#"{"region": "north"}"#).await?;
        let text = &result.content.first().and_then(|it| it.as_text()).context("no text")?.text;
        println!("{url}: {text}");
        assert!(text.contains("north") && lab.web().calls(url)? > 0);
        lab.web().serve(url, Response::new(410))?;
    }
    assert_eq!(locus.stats().rediscoveries, 1);
    Ok(locus.shutdown().await?)
}
