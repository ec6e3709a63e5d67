//! A cold fan-out over the AID records of the testbed's fleet.

use std::time::Instant;

use agent_locus::{Query, Tier};
use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use crate::statistics::{median, millis_since};
use crate::testbed;

const DOMAINS: usize = 1000;
const ROUNDS: usize = 15;

/// In memory and with a new store, taking turns. Each is timed to its last answer and to the end of `shutdown`.
pub(crate) async fn measure() -> Result<Value> {
    let (before, mut times) = (testbed::traffic()?, <[[Vec<f64>; 2]; 2]>::default());
    for _ in 0..ROUNDS {
        for (has_store, [answered, shut_down]) in [false, true].into_iter().zip(&mut times) {
            let (store, start) = (tempfile::tempdir()?, Instant::now());
            let builder = testbed::builder()?;
            let locus = if has_store { builder.store(store.path()) } else { builder }.build()?;
            let queries = (0..DOMAINS)
                .map(|n| Ok(Query::new(&format!("d{n}.fleet.test"))?.source("aid")))
                .collect::<Result<Vec<_>>>()?;
            let (mut branches, mut agents) = (locus.fan_out(queries), 0);
            while let Some(branch) = branches.next().await {
                agents += testbed::count_agents(&branch.result?, Tier::Cold)?;
            }
            answered.push(millis_since(start));
            locus.shutdown().await?;
            shut_down.push(millis_since(start));
            ensure!(agents == DOMAINS, "{agents} of {DOMAINS} agents were found");
        }
    }
    let mut figures = Map::new();
    for (name, [answered, shut_down]) in ["memory", "store"].into_iter().zip(times) {
        let mut run = testbed::figures(answered, DOMAINS, before, 2 * ROUNDS)?;
        run["shutdown_ms"] = median(shut_down).into();
        figures.insert(name.into(), run);
    }
    Ok(figures.into())
}
