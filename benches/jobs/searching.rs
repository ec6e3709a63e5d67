//! Searches of a large listing that has been synced.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_locus::{Locus, Protocol, Query, SystemClock};
use agent_locus_lab::Lab;
use agent_locus_lab::registries::{Kind, Listing, Registry};
use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::statistics::{median, millis_since};

const LISTINGS: usize = 50_000;
const VOCABULARY: f64 = 20_000.0;
const SEARCHES: usize = 500;

/// A few words are in most descriptions and most words are in a few, as in real text.
fn words(random: &mut fastrand::Rng, count: usize) -> String {
    let word = |_| {
        let rank = VOCABULARY.powf(random.f64()) as u32;
        rank.to_string()
            .bytes()
            .map(|digit| {
                ["ba", "ko", "mi", "tu", "ro", "za", "fi", "lu", "po", "ga"]
                    [usize::from(digit - b'0')]
            })
            .collect::<String>()
    };
    (0..count).map(word).collect::<Vec<_>>().join(" ")
}

pub(crate) async fn measure() -> Result<Value> {
    let (lab, mut random) = (Lab::start().await?, fastrand::Rng::with_seed(1));
    let registry = Registry::start(&lab, Kind::Mcp, "registry.test", Arc::new(SystemClock))?;
    for number in 0..LISTINGS {
        let name = words(&mut random, 2).replace(' ', "-");
        registry.publish(
            Listing::new(&format!("d{number}.test"), &name, "mcp")
                .description(&words(&mut random, 15)),
        )?;
    }
    let builder = Locus::builder()
        .dns(lab.dns_addr())
        .root_certificates(lab.ca_pem())
        .https_port(lab.https_port());
    let locus = builder.registry(registry.to_string().parse()?).build()?;

    let start = Instant::now();
    let synced =
        locus.search_up_to(&Query::anywhere().deadline(Duration::from_secs(300)), 1).await?;
    let sync_ms = millis_since(start);
    ensure!(synced.conclusive, "the sync did not finish");
    lab.reset_logs();

    let (mut times, mut with_hits) = (Vec::new(), 0);
    for number in 0..SEARCHES {
        let query =
            Query::anywhere().text(&words(&mut random, 1 + number % 4)).transport(Protocol::Mcp);
        let start = Instant::now();
        with_hits += usize::from(!locus.search(&query).await?.hits.is_empty());
        times.push(millis_since(start));
    }
    ensure!(
        with_hits > SEARCHES * 9 / 10 && lab.web().request_count() == 0,
        "the searches were not local, or found nothing"
    );
    times.sort_by(f64::total_cmp);
    Ok(
        json!({ "listings": LISTINGS, "sync_ms": sync_ms, "p99_ms": times[SEARCHES * 99 / 100], "median_ms": median(times) }),
    )
}
