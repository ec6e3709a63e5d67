//! The library's tracing events, queued for `logging`.

use std::fmt::{self, Write as _};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::layer::{Context, SubscriberExt as _};

use crate::mailbox::{Descriptor, Mailbox};

const LOGGER: &str = "agent_locus";
const MAX_QUEUED: usize = 10_000;
const WARNING: i64 = 30;

/// A level, and a message.
type Record = (i64, String);

/// Made with the runtime, so that a process which has not started one shares no socket with its children.
static QUEUE: OnceLock<Mailbox<Record>> = OnceLock::new();
static EARLY: parking_lot::Mutex<Vec<Record>> = parking_lot::Mutex::new(Vec::new());
static THRESHOLD: AtomicI64 = AtomicI64::new(WARNING);
static DROPPED: AtomicU64 = AtomicU64::new(0);

/// Not done on import, since the command has a subscriber of its own.
pub(crate) fn subscribe() {
    if tracing::dispatcher::has_been_set() {
        return;
    }
    let is_ours = |it: &Metadata<'_>| it.is_event() && it.target().starts_with(LOGGER);
    let wanted = dynamic_filter_fn(move |it, _| {
        is_ours(it) && number(it.level()) >= THRESHOLD.load(Relaxed)
    });
    _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(wanted).with(Queue),
    );
}

/// Takes the logger's level, so that what it would discard is never formatted.
pub(crate) fn follow_level(py: Python<'_>) -> PyResult<()> {
    static LEVEL: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let level = LEVEL.get_or_try_init(py, || {
        let logger = py.import("logging")?.call_method1("getLogger", (LOGGER,))?;
        logger.getattr("getEffectiveLevel").map(Bound::unbind)
    })?;
    THRESHOLD.store(level.bind(py).call0()?.extract()?, Relaxed);
    Ok(())
}

/// Readable while there are records to take.
#[pyfunction]
pub(crate) fn log_fileno() -> PyResult<Descriptor> {
    let queue = Mailbox::new()?;
    Ok(QUEUE.get_or_init(|| queue).fileno())
}

#[pyfunction]
pub(crate) fn take_logs(py: Python<'_>) -> PyResult<Vec<Record>> {
    follow_level(py)?;
    let mut records = std::mem::take(&mut *EARLY.lock());
    records.extend(QUEUE.get().into_iter().flat_map(Mailbox::take));
    match DROPPED.swap(0, Relaxed) {
        0 => {}
        count => records.push((WARNING, format!("logging fell behind, and lost {count} records"))),
    }
    Ok(records)
}

fn number(level: &Level) -> i64 {
    match *level {
        Level::ERROR => 40,
        Level::WARN => WARNING,
        Level::INFO => 20,
        Level::DEBUG => 10,
        Level::TRACE => 5,
    }
}

struct Queue;

impl<S: Subscriber> Layer<S> for Queue {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line::default();
        event.record(&mut line);
        let record = (number(event.metadata().level()), line.message + &line.fields);
        match QUEUE.get() {
            Some(queue) if queue.len() < MAX_QUEUED => queue.post(record),
            None if EARLY.lock().len() < MAX_QUEUED => EARLY.lock().push(record),
            _ => _ = DROPPED.fetch_add(1, Relaxed),
        }
    }
}

#[derive(Default)]
struct Line {
    message: String,
    fields: String,
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, " {name}={value:?}"),
        };
    }
}
