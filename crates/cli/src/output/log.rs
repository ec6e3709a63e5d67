//! The library's tracing events, one plain line each on standard error.

use std::fmt::{self, Write};

use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber, span};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

use super::terminal::{self, DIM};

const OUR_CRATES: &str = "agent_locus";
const STORE_TROUBLE: &str = "agent_locus::store_trouble";
/// The answer that is printed has the same warning.
const HOMOGRAPH: &str = "agent_locus::homograph";
/// A server says when it has reloaded.
const RELOADS: &str = "agent_locus_serve::config";
/// Of the model's download, and of embedding many tools.
const PROGRESS: &str = "agent_locus::progress";

#[derive(Clone, Copy)]
pub(crate) enum Detail {
    /// Warnings, but none about the store: the command will fail with the same words.
    WarningsExceptStore,
    Warnings,
    /// Each probe and choice as well.
    Explain,
}

pub(crate) fn start(detail: Detail) {
    let ours = |level| {
        Targets::new()
            .with_target(OUR_CRATES, level)
            .with_target(HOMOGRAPH, LevelFilter::OFF)
            .with_target(RELOADS, Level::INFO)
            .with_target(PROGRESS, Level::INFO)
    };
    let shown = match detail {
        Detail::WarningsExceptStore => {
            ours(Level::WARN).with_target(STORE_TROUBLE, LevelFilter::OFF)
        }
        Detail::Warnings => ours(Level::WARN),
        Detail::Explain => ours(Level::DEBUG),
    };
    tracing_subscriber::registry().with(shown).with(PlainLines).init();
}

struct PlainLines;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for PlainLines {
    fn on_new_span(&self, fields: &span::Attributes<'_>, id: &span::Id, context: Context<'_, S>) {
        let mut subject = Subject::default();
        fields.record(&mut subject);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(subject);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut line = Line::default();
        event.record(&mut line);
        match *event.metadata().level() {
            Level::ERROR => return terminal::error(line),
            Level::WARN => return terminal::warning(line),
            _ => {}
        }
        let subject = context
            .event_span(event)
            .and_then(|span| Some(span.extensions().get::<Subject>()?.0.join(" ")));
        terminal::tell(DIM, &format!("[{}]", subject.as_deref().unwrap_or("locus")), line);
    }
}

/// What a span is about: the values of its fields, such as a source and a target.
#[derive(Default)]
struct Subject(Vec<String>);

impl Visit for Subject {
    fn record_debug(&mut self, _: &Field, value: &dyn fmt::Debug) {
        self.0.push(format!("{value:?}"));
    }
}

#[derive(Default)]
struct Line {
    message: String,
    fields: String,
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, " {name}={value:?}"),
        };
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.message, self.fields)
    }
}
