//! What the server tells its operator: metrics, and a log of calls.

mod call_log;
mod metrics;
mod stats;

use std::sync::Arc;

use agent_locus::router::{CallOutcome, CallRecord, ErrorKind};
use http::StatusCode;

pub(crate) use self::call_log::CallLog;
pub(crate) use self::metrics::Metrics;

/// Counts each routed call, and logs it if that was asked for.
#[derive(Clone)]
pub(crate) struct Observer {
    pub(crate) metrics: Arc<Metrics>,
    log: Option<CallLog>,
}

impl Observer {
    pub(crate) fn new(metrics: Arc<Metrics>, log: Option<CallLog>) -> Self {
        Self { metrics, log }
    }

    pub(crate) fn call(&self, call: &CallRecord) {
        self.metrics.count_call(call);
        if self.log.as_ref().is_some_and(|log| !log.try_write(call)) {
            self.metrics.count_dropped_log_line();
        }
    }

    pub(crate) async fn flush(&self) {
        if let Some(log) = &self.log {
            log.flush().await;
        }
    }
}

fn outcome_labels() -> impl Iterator<Item = &'static str> {
    let statuses = [StatusCode::OK, StatusCode::BAD_REQUEST, StatusCode::INTERNAL_SERVER_ERROR];
    let failures = ErrorKind::ALL.iter().copied().map(CallOutcome::Failed);
    let others = statuses.map(CallOutcome::Answered).into_iter().chain([CallOutcome::Cancelled]);
    others.chain(failures).map(outcome_label)
}

/// One of a fixed set of words.
fn outcome_label(outcome: CallOutcome) -> &'static str {
    match outcome {
        CallOutcome::Answered(status) if status.is_server_error() => "agent-5xx",
        CallOutcome::Answered(status) if status.is_client_error() => "agent-4xx",
        CallOutcome::Answered(_) => "ok",
        CallOutcome::Failed(kind) => kind.as_str(),
        CallOutcome::Cancelled => "cancelled",
    }
}
