//! The time and memory that one large document takes. It is meant for a fresh process.

use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};

use crate::memory::megabytes;
use crate::statistics::{median, millis_since};

pub(crate) fn measure(file: &str) -> Result<Value> {
    let (before, bytes) = (megabytes("VmHWM:")?, std::fs::read(file)?);
    let base = "https://shop.example/document".parse()?;
    let read = || {
        let start = Instant::now();
        let agents = agent_locus::inspect(&bytes, Some(&base)).agents;
        (millis_since(start), agents.iter().map(|agent| agent.capabilities.len()).sum::<usize>())
    };
    let (_, capabilities) = read();
    let peak_mb = megabytes("VmHWM:")? - before;
    let millis = median((0..5).map(|_| read().0).collect());
    Ok(
        json!({ "bytes": bytes.len(), "capabilities": capabilities, "ms": millis, "peak_mb": peak_mb }),
    )
}
