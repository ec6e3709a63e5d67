//! A job for four agents on four domains: find them all at once, then call them in turn.
//!
//! The reviewer moves while the job is under way, and the job does not notice.

use std::error::Error;
use std::time::Duration;

use agent_locus::{Locus, Query, http};
use agent_locus_lab::{DnsAidAgent, Lab, OldEndpoint};

const STEPS: [(&str, &str); 4] = [
    ("research", "library.test"),
    ("draft", "writers.test"),
    ("review", "editors.test"),
    ("format", "printers.test"),
];

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let lab = Lab::start().await?;
    let mut queries = Vec::new();
    for (step, domain) in STEPS {
        lab.publish(domain, DnsAidAgent::new(step, "a2a").realm("prod").capabilities([step]))?;
        queries.push(Query::new(domain)?.realm("prod").capability(step));
    }
    let locus = Locus::builder()
        .dns(lab.dns_addr())
        .root_certificates(lab.ca_pem())
        .https_port(lab.https_port())
        .allow("127.0.0.1".parse()?)
        .build()?;

    // Side by side and under one deadline, so a missing agent is known before any work is done.
    let mut skills = locus.fan_out(queries.clone()).resolving().deadline(Duration::from_secs(5));
    while let Some(branch) = skills.next().await {
        println!("found {} in {:.1?}", branch.result?.url(), branch.elapsed);
    }

    let moved = lab.move_agent("editors.test", "review", "new.editors.test", OldEndpoint::Gone)?;

    let client = locus.http_client().await?;
    let mut work = String::from("a report on bees");
    for ((step, _), query) in STEPS.iter().zip(&queries) {
        let call =
            locus.invoke(query, |skill| http::call(client.post(skill.url()).body(work.clone())));
        work = call.idempotent().await?.text().await?;
        println!("{step}: {work}");
    }

    assert_eq!((lab.web().calls(&moved)?, locus.stats().rediscoveries), (1, 1));
    Ok(locus.shutdown().await?)
}
