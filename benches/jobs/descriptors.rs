//! The file descriptors that a wide fan-out holds. The caller sets the process's limit.

use std::net::UdpSocket;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use agent_locus::{Error, Locus, Problem, Query};
use anyhow::{Context as _, Result, anyhow};
use serde_json::{Value, json};

use crate::statistics::millis_since;
use crate::testbed;

const SAMPLE_EVERY: Duration = Duration::from_millis(2);
/// Long enough for queries to be sent again, to time out, and to be followed by others.
const SILENT_DEADLINE: Duration = Duration::from_secs(12);
const ANSWERED_DEADLINE: Duration = Duration::from_secs(300);
const EMFILE: i32 = 24;

pub(crate) async fn answered(zone: &str, domains: usize) -> Result<Value> {
    measure(testbed::builder()?.build()?, zone, domains, ANSWERED_DEADLINE).await
}

pub(crate) async fn unanswered(zone: &str, domains: usize) -> Result<Value> {
    let silent_server = UdpSocket::bind("127.0.0.1:0")?;
    let locus = Locus::builder().dns(silent_server.local_addr()?).build()?;
    measure(locus, zone, domains, SILENT_DEADLINE).await
}

async fn measure(locus: Locus, zone: &str, domains: usize, deadline: Duration) -> Result<Value> {
    let queries = (0..domains).map(|n| Query::new(&format!("d{n}.{zone}")));
    let queries = queries.collect::<Result<Vec<_>, _>>()?;
    let (still_running, finished) = mpsc::channel();
    let watcher = std::thread::spawn(move || peak_descriptors(&finished));

    let start = Instant::now();
    let mut branches = locus.fan_out(queries).deadline(deadline);
    let (mut results, mut found, mut problems) = (0, 0, Vec::<Problem>::new());
    while let Some(branch) = branches.next().await {
        let discovery = match branch.result {
            Ok(discovery) => discovery,
            Err(Error::Inconclusive(discovery)) => *discovery,
            Err(error) => return Err(error.into()),
        };
        results += 1;
        found += usize::from(!discovery.agents.is_empty());
        problems.extend(discovery.problems);
    }
    let millis = millis_since(start);
    // Walks outlive their callers' deadline, and their sockets count too.
    locus.shutdown().await?;
    drop(still_running);

    let exhaustion = std::io::Error::from_raw_os_error(EMFILE).to_string();
    Ok(json!({
        "peak": watcher.join().map_err(|_| anyhow!("the watcher panicked"))??,
        "ms": millis,
        "ms_with_shutdown": millis_since(start),
        "results": results,
        "found": found,
        "problems": problems.len(),
        "first_problem": problems.first().map(ToString::to_string),
        "exhausted": problems.iter().filter(|it| it.message.contains(&exhaustion)).count(),
    }))
}

fn peak_descriptors(finished: &Receiver<()>) -> Result<usize> {
    let mut peak = 0;
    while finished.recv_timeout(SAMPLE_EVERY) == Err(RecvTimeoutError::Timeout) {
        let open = std::fs::read_dir("/proc/self/fd").context("counting descriptors")?;
        peak = peak.max(open.count());
    }
    Ok(peak)
}
