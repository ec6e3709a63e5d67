//! The benchmarks. Each job prints one JSON object, which `benches/run.py` sets beside its goal.

mod descriptors;
mod discovery;
mod documents;
mod fleet;
mod hot;
mod memory;
mod moving;
mod restart;
mod searching;
mod statistics;
mod synthetic;
mod testbed;

use anyhow::{Result, bail};

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    // `cargo bench` and `cargo test` pass flags and filters of their own, and have no testbed.
    let ["--job", job @ ..] = &arguments[..] else {
        eprintln!("Run the benchmarks with benches/run.py.");
        return Ok(());
    };
    let figures = match job {
        ["hot"] => hot::measure().await,
        ["cold", domain, sources @ ..] => discovery::cold(domain, sources).await,
        ["warm", domain] => discovery::warm(domain).await,
        ["fleet", "memory"] => fleet::measure(false).await,
        ["fleet", "store"] => fleet::measure(true).await,
        ["move"] => moving::measure().await,
        ["fill", store] => restart::fill(store.as_ref()).await,
        ["restart", store, skill] => restart::first_answer(store.as_ref(), skill.parse()?).await,
        ["sled", store, key] => restart::bare_sled(store.as_ref(), key),
        ["search"] => searching::measure().await,
        ["document", file] => documents::measure(file),
        ["memory"] => memory::measure(true).await,
        ["memory", "skills-only"] => memory::measure(false).await,
        ["descriptors", zone, count] => descriptors::answered(zone, count.parse()?).await,
        ["silence", zone, count] => descriptors::unanswered(zone, count.parse()?).await,
        _ => bail!("there is no job {job:?}"),
    }?;
    println!("{figures}");
    Ok(())
}
