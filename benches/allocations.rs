//! Counts the allocations of hot reads. It is a program of its own because counting slows every allocation.

#[path = "jobs/synthetic.rs"]
mod synthetic;

use std::alloc::System;

use anyhow::{Result, ensure};
use serde_json::json;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

const SKILLS: usize = 10_000;
const READS: usize = 1_000_000;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

// The count covers the whole process. On one thread, no background task runs during the reads.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let locus = synthetic::builder().build()?;
    let learning = Region::new(ALLOCATOR);
    synthetic::learn(&locus, SKILLS).await?;
    ensure!(learning.change().allocations > 0, "allocations are not being counted");
    let queries = (0..SKILLS).map(synthetic::query).collect::<Result<Vec<_>>>()?;

    let reading = Region::new(ALLOCATOR);
    let hits = queries.iter().cycle().take(READS).filter_map(|query| locus.hot(query)).count();
    let change = reading.change();

    ensure!(hits == READS, "only {hits} of {READS} reads were hot");
    let allocations = change.allocations + change.reallocations;
    println!("{}", json!({ "reads": READS, "allocations": allocations }));
    Ok(())
}
