//! The benchmarks. Each job prints one JSON object, which `benches/run.py` sets beside its goal.

mod descriptors;
mod discovery;
mod documents;
mod fan_out;
mod hot;
mod memory;
mod moving;
mod reports;
mod reverifying;
mod routing;
mod searching;
mod soak;
mod statistics;
mod synthetic;
mod testbed;
mod trust;
mod writes;

use agent_locus::Timestamp;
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
        ["million"] => hot::among_a_million().await,
        ["hot-with-trust"] => trust::hot().await,
        ["second-signed-domain"] => trust::second_domain().await,
        ["soak", minutes] => soak::run(minutes.parse()?).await,
        ["first", domain] => discovery::first(domain).await,
        ["warm", domain] => discovery::warm(domain).await,
        ["fan-out"] => fan_out::measure().await,
        ["move"] => moving::measure().await,
        ["search"] => searching::measure().await,
        ["search", "reverifying"] => reverifying::measure().await,
        ["reports", store] => reports::measure(store).await,
        ["writes", domains, ttl_seconds, minutes, speed, store, start] => {
            let workload = writes::Workload {
                domains: domains.parse()?,
                ttl_seconds: ttl_seconds.parse()?,
                minutes: minutes.parse()?,
                speed: speed.parse()?,
            };
            writes::measure(workload, store.as_ref(), Timestamp::from_millis(start.parse()?)).await
        }
        ["routed", callers, bytes, replicas @ ..] => {
            routing::calls(callers.parse()?, bytes.parse()?, replicas).await
        }
        ["tool-calls", callers, url] => routing::tool_calls(callers.parse()?, url).await,
        ["long-reply", bytes, server] => routing::long_reply(bytes.parse()?, server).await,
        ["open-streams", count, server] => routing::open_streams(count.parse()?, server).await,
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
