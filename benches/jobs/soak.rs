//! Callers that never stop, over ten times as many domains as the cache has room for.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use agent_locus::{Locus, Outcome, Query};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::memory::megabytes;
use crate::testbed;

const DOMAINS: usize = 50_000;
const TIER_BYTES: u64 = 8 << 20;
const CALLERS: u64 = 64;
const PAUSE: Duration = Duration::from_millis(100);
const SAMPLE_EVERY: Duration = Duration::from_secs(1);

pub(crate) async fn run(minutes: f64) -> Result<Value> {
    let store = tempfile::tempdir()?;
    let builder = testbed::builder()?.store(store.path()).store_bytes(2 * TIER_BYTES);
    let locus = builder.warm_bytes(TIER_BYTES).hot_bytes(TIER_BYTES).build()?;
    let (counts, mut callers) = (Arc::<[AtomicU64; 2]>::default(), JoinSet::new());
    for seed in 0..CALLERS {
        callers.spawn(keep_calling(locus.clone(), seed, Arc::clone(&counts)));
    }

    let (start, mut samples, mut capacity) = (Instant::now(), Vec::new(), 0);
    while start.elapsed().as_secs_f64() < 60.0 * minutes {
        tokio::time::sleep(SAMPLE_EVERY).await;
        capacity = capacity.max(locus.stats().skills);
        samples.push(json!({
            "rss_mb": megabytes("VmRSS:")?,
            "descriptors": std::fs::read_dir("/proc/self/fd")?.count(),
            "tasks": tokio::runtime::Handle::current().metrics().num_alive_tasks(),
            "disk_mb": bytes_in(store.path()) as f64 / 1e6,
        }));
    }
    ensure!(callers.try_join_next().is_none(), "a caller has stopped");
    callers.shutdown().await;
    locus.shutdown().await?;
    let [unanswered, answered] = [0, 1].map(|index| counts[index].load(Relaxed));
    Ok(
        json!({ "domains": DOMAINS, "capacity": capacity, "answered": answered, "unanswered": unanswered, "samples": samples }),
    )
}

/// Mostly one of the crowd by its AID record, now and then by every source, or an agent that moves.
async fn keep_calling(locus: Locus, seed: u64, counts: Arc<[AtomicU64; 2]>) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    loop {
        let anyone = Query::new(&format!("d{}.crowd.test", random.usize(..DOMAINS)))?;
        let resolve = async |query: Query, outcome| {
            locus.resolve(&query).await.map(|skill| locus.report(&skill, outcome))
        };
        let outcome = if random.u8(..10) == 0 { Outcome::Unreachable } else { Outcome::Ok };
        let result = match random.u8(..20) {
            0 => locus.discover(&anyone).await.map(drop),
            1 => {
                resolve(Query::new("org200.test")?.name(&format!("a{}", random.u8(..200))), outcome)
                    .await
            }
            _ => resolve(anyone.source("aid"), outcome).await,
        };
        counts[usize::from(result.is_ok())].fetch_add(1, Relaxed);
        tokio::time::sleep(PAUSE).await;
    }
}

/// Files come and go meanwhile.
fn bytes_in(folder: &Path) -> u64 {
    let size = |entry: std::fs::DirEntry| match entry.metadata() {
        Ok(file) if file.is_file() => file.len(),
        _ => bytes_in(&entry.path()),
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(size).sum()
}
