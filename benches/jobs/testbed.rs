//! Timing a job against the testbed's BIND and nginx, as its `peers.py` times the other SDKs.

use std::path::PathBuf;

use agent_locus::{Builder, Discovery, Locus, Tier};
use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};

use crate::statistics::median;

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

/// DNS queries and HTTP requests so far.
pub(crate) fn traffic() -> Result<[usize; 2]> {
    Ok([lines_in("dns.log")?, lines_in("http.log")?])
}

/// The median time, and the traffic of an average one of the `runs` since `before`.
pub(crate) fn figures(
    times: Vec<f64>,
    agents: usize,
    before: [usize; 2],
    runs: usize,
) -> Result<Value> {
    let [dns, http] = traffic()?;
    Ok(json!({
        "median_ms": median(times),
        "agents": agents,
        "dns_queries": (dns - before[0]) / runs,
        "http_requests": (http - before[1]) / runs,
    }))
}

fn lines_in(log: &str) -> Result<usize> {
    Ok(std::fs::read_to_string(folder()?.join(log))?.lines().count())
}

fn folder() -> Result<PathBuf> {
    Ok(std::env::var_os("TESTBED").context("this job runs inside the testbed")?.into())
}
