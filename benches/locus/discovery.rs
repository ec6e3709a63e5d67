//! Discovering one of the testbed's organisations.

use std::time::Instant;

use agent_locus::{Protocol, Query, Tier};
use anyhow::Result;
use serde_json::Value;

use crate::statistics::millis_since;
use crate::testbed::{self, Run};

/// Each run builds a handle within its time, so it reuses no address, connection or TLS session.
pub(crate) async fn cold(domain: &str, sources: &[&str]) -> Result<Value> {
    let query = sources.iter().copied().fold(Query::new(domain)?, Query::source);
    testbed::measure(21, async || {
        let start = Instant::now();
        let locus = testbed::builder()?.build()?;
        let found = locus.discover(&query).await?;
        let millis = millis_since(start);
        locus.shutdown().await?;
        Ok(Run { millis, agents: testbed::count_agents(&found, Tier::Cold)? })
    })
    .await
}

/// The filter was never asked before: it is applied to the answer of an unfiltered walk.
pub(crate) async fn warm(domain: &str) -> Result<Value> {
    let locus = testbed::builder()?.build()?;
    let unfiltered = Query::new(domain)?.source("dns-aid");
    locus.discover(&unfiltered).await?;
    let query = unfiltered.transport(Protocol::Mcp).realm("prod");
    testbed::measure(10_001, async || {
        let start = Instant::now();
        let found = locus.discover(&query).await?;
        Ok(Run { millis: millis_since(start), agents: testbed::count_agents(&found, Tier::Warm)? })
    })
    .await
}
