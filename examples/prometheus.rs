//! Watching a handle in production: `events()` for the log, and `stats()` in Prometheus's text format.

use std::error::Error;
use std::fmt::Display;

use agent_locus::{Event, Locus, Query, Stats, http};
use agent_locus_lab::{Lab, OldEndpoint};

/// What to serve at `/metrics`. No label holds a publisher's text, so none needs escaping.
fn metrics(stats: &Stats) -> String {
    let answers = stats.answers.iter().map(|(tier, n)| (format!("{{tier=\"{tier}\"}}"), n));
    let calls = stats.outcomes.iter().map(|(outcome, n)| (format!("{{outcome=\"{outcome}\"}}"), n));
    let walks = (stats.walks.iter())
        .map(|((source, result), n)| (format!("{{source=\"{source}\",result=\"{result}\"}}"), n));
    let one = |value: u64| [("", value)];
    [
        family("answers_total", "counter", answers),
        family("calls_total", "counter", calls),
        family("walks_total", "counter", walks),
        family("stale_answers_total", "counter", one(stats.stale_answers)),
        family("rediscoveries_total", "counter", one(stats.rediscoveries)),
        family("refusals_total", "counter", one(stats.refusals)),
        family("store_errors_total", "counter", one(stats.store.errors)),
        family("skills", "gauge", one(stats.skills)),
        family("unhealthy_skills", "gauge", one(stats.unhealthy_skills)),
        family("oldest_stale_age_seconds", "gauge", one(stats.oldest_stale_age.as_secs())),
    ]
    .concat()
}

fn family(
    name: &str,
    kind: &str,
    samples: impl IntoIterator<Item = (impl Display, impl Display)>,
) -> String {
    let samples =
        samples.into_iter().map(|(labels, value)| format!("locus_{name}{labels} {value}\n"));
    format!("# TYPE locus_{name} {kind}\n{}", String::from_iter(samples))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let lab = Lab::start().await?;
    lab.organisation("shop.test", 2)?;
    let locus = Locus::builder()
        .dns(lab.dns_addr())
        .root_certificates(lab.ca_pem())
        .https_port(lab.https_port())
        .allow("127.0.0.1".parse()?)
        .build()?;
    let mut events = locus.events();

    let query = Query::new("shop.test")?.name("a1");
    locus.resolve(&query).await?;
    lab.move_agent("shop.test", "a1", "new.shop.test", OldEndpoint::Gone)?;
    let client = locus.http_client().await?;
    locus.invoke(&query, |skill| http::call(client.post(skill.url()))).idempotent().await?;

    // A service would await `events.next()` in a task of its own.
    let mut changes = Vec::new();
    while let Some(event) = events.try_next() {
        match event {
            Event::Skill { query, change, .. } => {
                let change = <&str>::from(change);
                eprintln!("{query}: {change}");
                changes.push(change);
            }
            other => eprintln!("{other:?}"),
        }
    }
    assert_eq!(changes, ["learned", "suspect", "moved"]);

    let page = metrics(&locus.stats());
    print!("{page}");
    assert!(page.contains("locus_calls_total{outcome=\"gone\"} 1\n"));
    Ok(locus.shutdown().await?)
}
