//! The library's statistics, as metrics.

use agent_locus::Stats;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

type Counters = Family<Vec<(&'static str, String)>, Counter>;

pub(super) fn registry(stats: &Stats) -> Registry {
    let mut registry = Registry::with_prefix("locus");

    let answers = Counters::default();
    for (tier, count) in &stats.answers {
        answers.get_or_create(&vec![("tier", tier.to_string())]).inc_by(*count);
    }
    registry.register("answers", "Answers, by the tier that gave them", answers);

    let walks = Counters::default();
    for ((source, result), count) in &stats.walks {
        let labels = vec![("source", source.to_string()), ("result", (*result).to_owned())];
        walks.get_or_create(&labels).inc_by(*count);
    }
    registry.register("walks", "Look-ups of one target in one source", walks);

    let reports = Counters::default();
    for (outcome, count) in &stats.outcomes {
        reports.get_or_create(&vec![("outcome", outcome.to_string())]).inc_by(*count);
    }
    registry.register("reports", "Outcomes that were reported about endpoints", reports);

    let counters = [
        ("stale_answers", "Answers that were past their TTL", stats.stale_answers),
        ("policy_refusals", "Addresses that the policy refused", stats.refusals),
        ("checks", "Background checks of skills", stats.checks),
        ("rediscoveries", "Look-ups that followed a failed call", stats.rediscoveries),
        ("warm_evictions", "Warm answers that left memory for lack of room", stats.warm_evictions),
        ("hot_evictions", "Skills that left memory for lack of room", stats.hot_evictions),
        ("store_errors", "Failed operations of the store", stats.store.errors),
        ("store_dropped_writes", "Writes that never reached the store", stats.store.dropped_writes),
    ];
    for (name, help, count) in counters {
        registry.register(name, help, ConstCounter::new(count));
    }

    let oldest_stale = stats.oldest_stale_age.as_secs();
    let gauges = [
        ("skills", "Skills in memory", stats.skills),
        ("unhealthy_skills", "Skills in memory that are not healthy", stats.unhealthy_skills),
        ("hot_bytes", "Memory for skills", stats.hot_bytes),
        ("warm_targets", "Targets with warm answers", stats.warm_targets),
        ("warm_bytes", "Memory for warm answers", stats.warm_bytes),
        (
            "oldest_stale_age_seconds",
            "The age of the oldest skill in use past its TTL",
            oldest_stale,
        ),
        ("store_waiting_writes", "Writes that wait for the store", stats.store.waiting_writes),
        ("store_failing", "Whether the store is failing", stats.store.trouble.is_some().into()),
    ];
    for (name, help, value) in gauges {
        registry.register(name, help, ConstGauge::new(value));
    }
    registry
}
