//! What the demo runs on, and how each step is measured and shown.

use std::fmt::Display;
use std::io;
use std::time::{Duration, Instant};

use agent_locus::Locus;
use agent_locus_lab::Lab;
use anyhow::Result;
use serde_json::json;
use tempfile::TempDir;

use crate::output::Format;
use crate::output::terminal::{self, DIM, paint};

pub(super) struct Stage {
    pub(super) lab: Lab,
    store: TempDir,
    format: Format,
}

/// The time that a step took, and what the servers saw of it.
#[derive(Debug)]
pub(super) struct Cost {
    pub(super) elapsed: Duration,
    dns_queries: u64,
    pub(super) http_requests: u64,
}

impl Cost {
    pub(super) fn used_network(&self) -> bool {
        self.dns_queries + self.http_requests > 0
    }
}

impl Stage {
    pub(super) async fn new(format: Format) -> Result<Self> {
        Ok(Self { lab: Lab::start().await?, store: TempDir::new()?, format })
    }

    /// A handle that shares nothing with earlier ones but the store.
    pub(super) fn start_locus(&self) -> Result<Locus> {
        let builder = Locus::builder()
            .store(self.store.path())
            .dns(self.lab.dns_addr())
            .root_certificates(self.lab.ca_pem())
            .https_port(self.lab.https_port())
            .allow("127.0.0.1".parse()?);
        Ok(builder.build()?)
    }

    pub(super) async fn measure<T>(&self, step: impl Future<Output = T>) -> (T, Cost) {
        self.lab.reset_logs();
        let begun = Instant::now();
        let outcome = step.await;
        let cost = Cost {
            elapsed: begun.elapsed(),
            dns_queries: self.lab.dns().query_count(),
            http_requests: self.lab.web().request_count(),
        };
        (outcome, cost)
    }

    pub(super) fn introduce(&self, scene: &str) -> io::Result<()> {
        if cfg!(debug_assertions) {
            terminal::note("this is a debug build; `cargo run --release -- demo` is much faster");
        }
        let headings = paint(DIM, row("STEP", "TIME", "DNS", "HTTP", "WHAT HAPPENED"));
        match self.format {
            Format::Text => terminal::print(&format!("{scene}\n\n{headings}")),
            Format::Json => Ok(()),
        }
    }

    pub(super) fn show(&self, step: &str, cost: &Cost, story: &str) -> io::Result<()> {
        let Cost { elapsed, dns_queries, http_requests } = cost;
        let line = json!({
            "step": step,
            "elapsed_ms": elapsed.as_nanos() as f64 / 1e6,
            "dns_queries": dns_queries,
            "http_requests": http_requests,
            "story": story,
        });
        let time = format!("{elapsed:.1?}");
        self.format.print(&line, row(step, &time, dns_queries, http_requests, story))
    }
}

/// Fixed widths, since each row is shown as soon as its step ends.
fn row(step: &str, time: &str, dns: impl Display, http: impl Display, story: &str) -> String {
    format!("{step:<8} {time:>8} {dns:>4} {http:>5}  {story}")
}
