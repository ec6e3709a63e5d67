//! Finding a tool from a plain request, and calling it while a replica dies.

use agent_locus::{Locus, Query, ToolHit};
use agent_locus_lab::mcp::{Era, McpServer};
use agent_locus_lab::{HttpFault, Lab, Record, Svcb};
use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::stage::Stage;

const DOMAIN: &str = "office.test";
const REPLICAS: [&str; 2] = ["one.office.test", "two.office.test"];
const REQUEST: &str = "convert an invoice to PDF";
const TOOLS: [(&str, &str); 3] = [
    ("exchange", "Converts an amount to another currency"),
    ("render", "Converts an invoice to a PDF file"),
    ("track", "Says where a parcel is"),
];

pub(super) async fn search_and_call(stage: &Stage, locus: &Locus) -> Result<()> {
    publish(&stage.lab)?;
    let tool = search(stage, locus).await?;
    call_through_a_failure(stage, locus, &tool).await
}

fn publish(lab: &Lab) -> Result<()> {
    let tools = TOOLS.map(|(name, description)| {
        json!({
            "name": name,
            "description": description,
            "inputSchema": {"type": "object"},
            "annotations": {"readOnlyHint": true},
        })
    });
    for host in REPLICAS {
        lab.publish_host(host)?;
        let server = McpServer::new("documents", Era::Modern).described_tools(tools.clone());
        server.serve(lab.web(), &format!("https://{host}/"))?;
    }
    let records = REPLICAS.map(|host| Record::svcb(Svcb::new(1, host).alpn(["mcp"])));
    lab.dns().set(&format!("documents.{DOMAIN}"), records)?;
    lab.dns().set(&format!("_index._agents.{DOMAIN}"), [Record::txt("agents=documents:mcp")])?;
    Ok(())
}

async fn search(stage: &Stage, locus: &Locus) -> Result<ToolHit> {
    // Only a server's handshake tells its tools.
    let office = Query::new(DOMAIN)?.also("mcp-probe");
    let searching = async {
        locus.discover(&office).await?;
        locus.search_tools(&Query::anywhere().text(REQUEST)).await
    };
    let (found, cost) = stage.measure(searching).await;
    let best = found?.tools.into_iter().next().context("the search found no tool")?;
    ensure!(best.tool.name == "render", "the search found {}", best.tool.name);
    let story = format!("\"{REQUEST}\" found the tool {} at {DOMAIN}", best.tool.name);
    stage.show("search", &cost, &story)?;
    Ok(best)
}

async fn call_through_a_failure(stage: &Stage, locus: &Locus, tool: &ToolHit) -> Result<()> {
    let call = async || anyhow::Ok(locus.call(tool, json!({"invoice": "42"})).await?);
    let last_host = || Some(stage.lab.web().requests().pop()?.host);
    call().await?;
    let dead = last_host().context("no replica was called")?;
    stage.lab.web().fail(&dead, HttpFault::DropConnection)?;

    let (reply, cost) = stage.measure(call()).await;
    reply.context("the call was lost with its replica")?;
    let survivor =
        last_host().filter(|host| *host != dead).context("no other replica was called")?;
    Ok(stage.show(
        "failover",
        &cost,
        &format!("{dead} died, and {survivor} answered the routed call"),
    )?)
}
