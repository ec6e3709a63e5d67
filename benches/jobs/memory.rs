//! The memory of a process that holds many skills, under the default limits.

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use crate::synthetic;

const SKILLS: usize = 100_000;

/// Without warm answers, the skills are all that there is to measure.
pub(crate) async fn measure(keeps_warm_answers: bool) -> Result<Value> {
    let builder = synthetic::builder();
    let locus = if keeps_warm_answers { builder } else { builder.warm_bytes(0) }.build()?;
    synthetic::learn(&locus, SKILLS).await?;
    locus.maintain().await?;
    let (rss, peak) = (megabytes("VmRSS:")?, megabytes("VmHWM:")?);
    let stats = locus.stats();
    // Evicted skills would flatter the figures.
    let mut hot = 0;
    for skill in 0..SKILLS {
        let skill = locus.hot(&synthetic::query(skill)?);
        hot += usize::from(skill.is_some_and(|skill| !skill.agent().name.is_empty()));
    }
    Ok(json!({
        "skills": SKILLS,
        "hot": hot,
        "rss_mb": rss,
        "rss_with_agents_mb": megabytes("VmRSS:")?,
        "peak_rss_mb": peak,
        "hot_bytes": stats.hot_bytes,
        "warm_bytes": stats.warm_bytes,
    }))
}

pub(crate) fn megabytes(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    let kibibytes: f64 = value.with_context(|| format!("no {field} line"))?.trim().parse()?;
    Ok(kibibytes * 1024.0 / 1e6)
}
