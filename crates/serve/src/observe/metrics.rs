//! The server's own counters. No label holds a caller's or a publisher's text, so their number is fixed.

use std::sync::Arc;

use agent_locus::Locus;
use agent_locus::router::CallRecord;
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::stats;
use crate::response::{RefusalKind, Response, whole};

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// In seconds: from a hot agent on this host to a tool that thinks for minutes.
const BUCKETS: [f64; 16] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30., 120.];

type Label = [(&'static str, &'static str); 1];

pub(crate) struct Metrics {
    registry: Arc<Registry>,
    calls: Family<Label, Counter>,
    durations: Histogram,
    retries: Counter,
    refusals: Family<Label, Counter>,
    connections: Gauge,
    reloads: Family<Label, Counter>,
    dropped_log_lines: Counter,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let calls = counters("outcome", super::outcome_labels());
        let durations = Histogram::new(BUCKETS);
        let retries = Counter::default();
        let refusals = counters("kind", RefusalKind::ALL.map(RefusalKind::as_str));
        let connections = Gauge::default();
        let reloads = counters("result", ["ok", "failed"]);
        let dropped_log_lines = Counter::default();

        let mut registry = Registry::with_prefix("locus");
        registry.register("calls", "Routed calls, by how they ended", calls.clone());
        registry.register(
            "call_duration_seconds",
            "The time from a routed call's request to the end of its reply, but for subscriptions",
            durations.clone(),
        );
        registry.register("call_retries", "Attempts after a call's first", retries.clone());
        registry.register("refused_requests", "Requests that were turned down", refusals.clone());
        registry.register("connections", "Clients' open connections", connections.clone());
        registry.register("reloads", "Changes of the configuration", reloads.clone());
        registry.register(
            "dropped_log_lines",
            "Calls that were not logged because the log was not being read",
            dropped_log_lines.clone(),
        );
        let registry = Arc::new(registry);
        Self {
            registry,
            calls,
            durations,
            retries,
            refusals,
            connections,
            reloads,
            dropped_log_lines,
        }
    }

    pub(super) fn count_call(&self, call: &CallRecord) {
        self.calls.get_or_create(&[("outcome", super::outcome_label(call.outcome()))]).inc();
        self.retries.inc_by(call.attempts().saturating_sub(1).into());
        if !call.is_subscription() {
            self.durations.observe(call.duration().as_secs_f64());
        }
    }

    pub(super) fn count_dropped_log_line(&self) {
        self.dropped_log_lines.inc();
    }

    pub(crate) fn count_refusal(&self, kind: RefusalKind) {
        self.refusals.get_or_create(&[("kind", kind.as_str())]).inc();
    }

    pub(crate) fn count_reload(&self, has_worked: bool) {
        self.reloads.get_or_create(&[("result", if has_worked { "ok" } else { "failed" })]).inc();
    }

    /// Counts a connection for as long as the result lives.
    pub(crate) fn count_connection(&self) -> OpenConnection<'_> {
        self.connections.inc();
        OpenConnection(&self.connections)
    }

    /// These metrics, and the library's.
    pub(crate) async fn scrape(&self, locus: &Locus) -> Response {
        let own = Arc::clone(&self.registry);
        let locus = locus.clone();
        // The library's figures visit every skill.
        let text = tokio::task::spawn_blocking(move || {
            let mut text = String::new();
            // Writing to a string cannot fail.
            _ = encode_registry(&mut text, &own);
            _ = encode(&mut text, &stats::registry(&locus.stats()));
            text
        });
        whole(MEDIA_TYPE, text.await.unwrap_or_default())
    }
}

/// Each series starts at zero, since an alert on its increase would otherwise miss its first event.
fn counters(
    name: &'static str,
    values: impl IntoIterator<Item = &'static str>,
) -> Family<Label, Counter> {
    let family = Family::default();
    for value in values {
        drop(family.get_or_create(&[(name, value)]));
    }
    family
}

pub(crate) struct OpenConnection<'a>(&'a Gauge);

impl Drop for OpenConnection<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}
