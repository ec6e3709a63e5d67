//! Discovering one of the testbed's organisations, for the first time and again.

use std::time::Instant;

use agent_locus::{Protocol, Query, Tier};
use anyhow::Result;
use serde_json::Value;

use crate::statistics::millis_since;
use crate::testbed;

const RUNS: usize = 10_001;

/// From building the handle to the answer, with every default source.
pub(crate) async fn first(domain: &str) -> Result<Value> {
    let before = testbed::traffic()?;
    let start = Instant::now();
    let locus = testbed::builder()?.build()?;
    let found = locus.discover(&Query::new(domain)?).await?;
    let millis = millis_since(start);
    testbed::figures(vec![millis], testbed::count_agents(&found, Tier::Cold)?, before, 1)
}

/// The filter was never asked before: it is applied to the answer of an unfiltered walk.
pub(crate) async fn warm(domain: &str) -> Result<Value> {
    let locus = testbed::builder()?.build()?;
    let unfiltered = Query::new(domain)?.source("dns-aid");
    locus.discover(&unfiltered).await?;
    let query = unfiltered.transport(Protocol::Mcp).realm("prod");
    let (before, mut times, mut agents) = (testbed::traffic()?, Vec::new(), 0);
    for _ in 0..RUNS {
        let start = Instant::now();
        let found = locus.discover(&query).await?;
        times.push(millis_since(start));
        agents = testbed::count_agents(&found, Tier::Warm)?;
    }
    testbed::figures(times, agents, before, RUNS)
}
