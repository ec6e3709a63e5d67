//! Timing a job against the testbed's BIND and nginx, as its `peers.py` times the other SDKs.

use std::path::PathBuf;

use agent_locus::{Builder, Discovery, Locus, Tier};
use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};

use crate::statistics::median;

pub(crate) struct Run {
    pub(crate) millis: f64,
    pub(crate) agents: usize,
}

/// Fails outside the testbed, where the system's resolver is not ours to load.
pub(crate) fn builder() -> Result<Builder> {
    folder()?;
    Ok(Locus::builder().allow("127.0.0.0/8".parse()?))
}

/// An answer from another tier, or with a source that failed, would be the time of some other job.
pub(crate) fn count_agents(found: &Discovery, tier: Tier) -> Result<usize> {
    ensure!(found.tier == tier && found.problems.is_empty(), "{} answer: {found}", found.tier);
    Ok(found.agents.len())
}

/// The median of `runs` runs after one that is not counted, and the traffic of an average one.
pub(crate) async fn measure(runs: usize, job: impl AsyncFn() -> Result<Run>) -> Result<Value> {
    let (dns_log, http_log) = (|| lines_in("dns.log"), || lines_in("http.log"));
    let agents = job().await?.agents;
    let (dns_before, http_before) = (dns_log()?, http_log()?);
    let mut times = Vec::new();
    for _ in 0..runs {
        let run = job().await?;
        ensure!(run.agents == agents, "one run found {agents} agents, another {}", run.agents);
        times.push(run.millis);
    }
    Ok(json!({
        "median_ms": median(times),
        "agents": agents,
        "dns_queries": (dns_log()? - dns_before) as f64 / runs as f64,
        "http_requests": (http_log()? - http_before) as f64 / runs as f64,
    }))
}

fn lines_in(log: &str) -> Result<usize> {
    Ok(std::fs::read_to_string(folder()?.join(log))?.lines().count())
}

fn folder() -> Result<PathBuf> {
    Ok(std::env::var_os("TESTBED").context("this job runs inside the testbed")?.into())
}
