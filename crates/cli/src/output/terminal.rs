//! The two streams, and the progress bar that shares a screen with them.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{OnceLock, PoisonError, RwLock, mpsc};
use std::thread;
use std::time::Duration;

use agent_locus::printable;
use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
const BAD: Style = AnsiColor::Red.on_default().bold();

/// Global, since the library's warnings come from any thread and must not tear it.
static PROGRESS: OnceLock<ProgressBar> = OnceLock::new();
/// See [`tell_in_background`].
static QUEUE: RwLock<Option<mpsc::SyncSender<String>>> = RwLock::new(None);
const MAX_QUEUED_LINES: usize = 1024;
const FLUSH_TIME: Duration = Duration::from_secs(1);

/// `text` made safe to show, in `style`. Styles are dropped unless the stream is a terminal.
pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", printable(&text.to_string()))
}

/// Writes a line, or several, to standard output. Other people's text must be escaped by now.
pub(crate) fn print(text: &str) -> io::Result<()> {
    // Looking for styles to strip would take longer than making a line of JSON.
    let write = || {
        if text.contains('\u{1b}') {
            writeln!(anstream::stdout().lock(), "{text}")
        } else {
            writeln!(io::stdout().lock(), "{text}")
        }
    };
    // Hiding the bar for output that goes elsewhere would only make it flicker.
    if io::stdout().is_terminal() { above_progress(write) } else { write() }
}

pub(crate) fn error(message: impl Display) {
    tell(BAD, "error:", message);
}

pub(crate) fn warning(message: impl Display) {
    tell(DOUBTFUL, "warning:", message);
}

pub(crate) fn note(message: impl Display) {
    tell(DIM, "note:", message);
}

/// Writes one line to standard error. If that fails, there is nowhere left to say so.
pub(super) fn tell(style: Style, label: &str, message: impl Display) {
    let line = format!("{} {}\n", paint(style, label), printable(&message.to_string()));
    match &*QUEUE.read().unwrap_or_else(PoisonError::into_inner) {
        Some(queue) => _ = queue.try_send(line),
        None => write_to_stderr(&line),
    }
}

fn write_to_stderr(line: &str) {
    _ = above_progress(|| anstream::stderr().write_all(line.as_bytes()));
}

/// For as long as the result lives, a thread writes to standard error, and lines that it has no room
/// for are dropped. A pipe that nobody reads then holds nothing up.
pub(crate) fn tell_in_background() -> io::Result<Background> {
    let (queue, lines) = mpsc::sync_channel::<String>(MAX_QUEUED_LINES);
    let (end, ended) = mpsc::channel();
    thread::Builder::new().name("locus-stderr".into()).spawn(move || {
        for line in lines {
            write_to_stderr(&line);
        }
        _ = end.send(());
    })?;
    *QUEUE.write().unwrap_or_else(PoisonError::into_inner) = Some(queue);
    Ok(Background { ended })
}

pub(crate) struct Background {
    ended: mpsc::Receiver<()>,
}

impl Drop for Background {
    fn drop(&mut self) {
        *QUEUE.write().unwrap_or_else(PoisonError::into_inner) = None;
        _ = self.ended.recv_timeout(FLUSH_TIME);
    }
}

/// Whether the reader has seen enough, as `head` soon has.
pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// The process's one progress bar. It is drawn only if standard error is a terminal.
pub(crate) fn progress(total: usize) -> ProgressBar {
    let bar = PROGRESS.get_or_init(|| {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} targets, {elapsed}");
        let bar = ProgressBar::new(total as u64);
        if let Ok(style) = style {
            bar.set_style(style);
        }
        bar
    });
    bar.tick();
    bar.clone()
}

fn above_progress<T>(write: impl FnOnce() -> T) -> T {
    match PROGRESS.get() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}
