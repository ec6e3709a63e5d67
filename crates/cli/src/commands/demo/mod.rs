//! `locus demo`: a skill's life, against real servers on loopback. Each step checks what it shows.

mod stage;
mod tools;

use std::hint::black_box;

use agent_locus::{Error, Locus, Query, Tier, http};
use agent_locus_lab::OldEndpoint;
use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use stage::Stage;

use crate::output::Format;
use crate::status::Status;

const DOMAIN: &str = "shop.test";
const AGENTS: usize = 20;
const HOT_READS: u32 = 100_000;
const CALLERS: usize = 1000;

pub(super) async fn run(format: Format) -> Result<Status> {
    let stage = Stage::new(format).await?;
    stage.lab.organisation(DOMAIN, AGENTS)?;
    stage.introduce(&format!("{DOMAIN} publishes {AGENTS} agents, on servers on this machine."))?;
    let query = Query::new(DOMAIN)?.realm("prod").capability("draft");

    let locus = stage.start_locus()?;
    cold_then_warm(&stage, &locus).await?;
    let endpoint = hot(&stage, &locus, &query).await?;
    locus.shutdown().await?;
    drop(locus);

    let locus = restart_in_outage(&stage, &query, &endpoint).await?;
    let endpoint = move_under_load(&stage, &locus, &query).await?;
    recovered(&stage, &locus, &query, &endpoint).await?;
    tools::search_and_call(&stage, &locus).await?;
    locus.shutdown().await?;
    Ok(Status::Success)
}

async fn cold_then_warm(stage: &Stage, locus: &Locus) -> Result<()> {
    let everything = Query::new(DOMAIN)?;
    for (tier, how) in [(Tier::Cold, "by walking DNS and the web"), (Tier::Warm, "in memory")] {
        let (found, cost) = stage.measure(locus.discover(&everything)).await;
        let found = found?;
        ensure!(found.tier == tier && found.agents.len() == AGENTS, "expected {tier}: {found}");
        ensure!(cost.used_network() == (tier == Tier::Cold), "{tier} discovery cost {cost:?}");
        stage.show(tier.into(), &cost, &format!("found {AGENTS} agents {how}"))?;
    }
    Ok(())
}

async fn hot(stage: &Stage, locus: &Locus, query: &Query) -> Result<String> {
    let skill = locus.resolve(query).await?;
    let reads = async { (0..HOT_READS).all(|_| locus.hot(black_box(query)).is_some()) };
    let (were_hot, mut cost) = stage.measure(reads).await;
    ensure!(were_hot && !cost.used_network(), "the skill was not hot");
    cost.elapsed /= HOT_READS;
    stage.show("hot", &cost, &format!("\"draft\" is at {} (mean time)", skill.url()))?;
    Ok(skill.url().into())
}

async fn restart_in_outage(stage: &Stage, query: &Query, endpoint: &str) -> Result<Locus> {
    stage.lab.stop().await;
    let restart = async {
        let locus = stage.start_locus()?;
        anyhow::Ok((locus.resolve(query).await?, locus))
    };
    let (restarted, cost) = stage.measure(restart).await;
    let (skill, locus) = restarted?;
    ensure!(skill.tier() == Tier::Hot && skill.url() == endpoint, "the restart gave {skill:?}");
    stage.show("restart", &cost, "still hot from the store, with the servers stopped")?;
    stage.lab.restart().await?;
    Ok(locus)
}

async fn move_under_load(stage: &Stage, locus: &Locus, query: &Query) -> Result<String> {
    // One call first, so that the crowd shares a connection.
    call(locus, query).await?;
    let name = locus.resolve(query).await?.agent().name.clone();
    let endpoint = stage.lab.move_agent(DOMAIN, &name, "new.shop.test", OldEndpoint::Gone)?;

    // Nobody is told, so the callers all set out for the old address.
    let (replies, cost) = stage.measure(join_all((0..CALLERS).map(|_| call(locus, query)))).await;
    for reply in replies {
        let answered_at = reply.context("a call was lost in the move")?;
        ensure!(answered_at == endpoint, "a call was answered at {answered_at}");
    }
    let rediscoveries = locus.stats().rediscoveries;
    ensure!(rediscoveries == 1, "the move caused {rediscoveries} rediscoveries");
    let story = format!("the agent moved: {CALLERS} calls at once, one rediscovery, none lost");
    stage.show("move", &cost, &story)?;
    Ok(endpoint)
}

async fn recovered(stage: &Stage, locus: &Locus, query: &Query, endpoint: &str) -> Result<()> {
    let (answered_at, cost) = stage.measure(call(locus, query)).await;
    ensure!(answered_at? == endpoint && cost.http_requests == 1, "the next call cost {cost:?}");
    Ok(stage.show("recovery", &cost, &format!("the next call went straight to {endpoint}"))?)
}

/// Calls the query's agent, and returns the address that answered.
async fn call(locus: &Locus, query: &Query) -> Result<String, Error> {
    let client = locus.http_client().await?;
    let reply = locus.invoke(query, |skill| http::call(client.post(skill.url()))).idempotent();
    Ok(reply.await?.url().to_string())
}
