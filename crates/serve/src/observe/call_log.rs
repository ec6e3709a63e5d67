//! A line of JSON for each routed call.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use agent_locus::printable;
use agent_locus::router::{CallOutcome, CallRecord};
use serde::Serialize;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

/// If the reader falls further behind, lines are dropped, so that it never holds up a call.
const MAX_WAITING_LINES: usize = 8192;
const FLUSH_TIME: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct CallLog(mpsc::Sender<Message>);

enum Message {
    Line(Box<Line>),
    Flush(oneshot::Sender<()>),
}

#[derive(Serialize)]
struct Line {
    time: String,
    scope: String,
    target: Option<String>,
    agent: Option<String>,
    endpoint: Option<String>,
    outcome: &'static str,
    status: Option<u16>,
    attempts: u32,
    elapsed_ms: f64,
}

impl CallLog {
    /// Starts the thread that writes to `output`. It ends with the last clone.
    pub(crate) fn start(output: Box<dyn Write + Send>) -> io::Result<Self> {
        let (sender, messages) = mpsc::channel(MAX_WAITING_LINES);
        std::thread::Builder::new().name("locus-call-log".into()).spawn(move || {
            if let Err(error) = write_all(messages, BufWriter::new(output)) {
                tracing::warn!("calls are no longer logged: {error}");
            }
        })?;
        Ok(Self(sender))
    }

    /// Says whether there was room for the line.
    pub(super) fn try_write(&self, call: &CallRecord) -> bool {
        let Ok(room) = self.0.try_reserve() else { return false };
        let status = match call.outcome() {
            CallOutcome::Answered(status) => Some(status.as_u16()),
            CallOutcome::Failed(_) | CallOutcome::Cancelled => None,
        };
        room.send(Message::Line(Box::new(Line {
            time: format!("{:.3}", jiff::Timestamp::now()),
            scope: call.scope().to_owned(),
            target: call.target(),
            agent: call.agent().map(|name| printable(&name).into_owned()),
            endpoint: call.endpoint(),
            outcome: super::outcome_label(call.outcome()),
            status,
            attempts: call.attempts(),
            elapsed_ms: call.duration().as_micros() as f64 / 1000.0,
        })));
        true
    }

    /// Waits briefly for the lines so far to be written.
    pub(super) async fn flush(&self) {
        let (sender, written) = oneshot::channel();
        _ = timeout(FLUSH_TIME, async {
            _ = self.0.send(Message::Flush(sender)).await;
            written.await
        })
        .await;
    }
}

fn write_all(mut messages: mpsc::Receiver<Message>, mut output: impl Write) -> io::Result<()> {
    while let Some(message) = messages.blocking_recv() {
        match message {
            Message::Line(line) => {
                serde_json::to_writer(&mut output, &line)?;
                output.write_all(b"\n")?;
                if messages.is_empty() {
                    output.flush()?;
                }
            }
            Message::Flush(written) => {
                output.flush()?;
                _ = written.send(());
            }
        }
    }
    Ok(())
}
