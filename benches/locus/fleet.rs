//! A cold fan-out over the AID records of the testbed's fleet.

use std::time::Instant;

use agent_locus::{Query, Tier};
use anyhow::Result;
use serde_json::Value;

use crate::statistics::millis_since;
use crate::testbed::{self, Run};

const DOMAINS: usize = 1000;

/// The time runs to the end of `shutdown`, so with a store it includes writing every answer.
pub(crate) async fn measure(has_store: bool) -> Result<Value> {
    testbed::measure(9, async || {
        let store = tempfile::tempdir()?;
        let start = Instant::now();
        let builder = testbed::builder()?;
        let locus = if has_store { builder.store(store.path()) } else { builder }.build()?;
        let queries = (0..DOMAINS)
            .map(|n| Ok(Query::new(&format!("d{n}.fleet.test"))?.source("aid")))
            .collect::<Result<Vec<_>>>()?;
        let (mut branches, mut agents) = (locus.fan_out(queries), 0);
        while let Some(branch) = branches.next().await {
            agents += testbed::count_agents(&branch.result?, Tier::Cold)?;
        }
        locus.shutdown().await?;
        Ok(Run { millis: millis_since(start), agents })
    })
    .await
}
