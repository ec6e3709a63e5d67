//! What is indexed of an agent and of each of its tools.

use std::sync::LazyLock;

use agent_locus_core::{Agent, Tool};
use tantivy::TantivyDocument;
use tantivy::schema::{Field, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions};

use super::entry;
use super::words::{searchable, spelt_out};

pub(super) const ANALYZER_NAME: &str = "words";

pub(super) struct Fields {
    pub(super) schema: Schema,
    /// The few words that say what it is. They are in `text` too, and so count twice.
    pub(super) name: Field,
    pub(super) text: Field,
    /// An agent's whole capabilities and tags, in lower case.
    pub(super) labels: Field,
}

pub(super) static FIELDS: LazyLock<Fields> = LazyLock::new(|| {
    let indexing = TextFieldIndexing::default()
        .set_tokenizer(ANALYZER_NAME)
        .set_index_option(IndexRecordOption::WithFreqs);
    let options = TextOptions::default().set_indexing_options(indexing);
    let mut schema = Schema::builder();
    let name = schema.add_text_field("name", options.clone());
    let text = schema.add_text_field("text", options);
    let labels = schema.add_text_field("labels", STRING);
    Fields { schema: schema.build(), name, text, labels }
});

pub(super) fn agent_document(agent: &Agent) -> TantivyDocument {
    let mut document = TantivyDocument::new();
    for name in [&agent.name].into_iter().chain(&agent.tags) {
        document.add_text(FIELDS.name, spelt_out(name));
        document.add_text(FIELDS.text, searchable(name));
    }
    for text in entry::other_capabilities(agent).chain(&agent.description) {
        document.add_text(FIELDS.text, searchable(text));
    }
    for label in agent.capabilities.iter().chain(&agent.tags) {
        document.add_text(FIELDS.labels, label.to_lowercase());
    }
    document
}

pub(super) fn tool_document(agent: &Agent, tool: &Tool) -> TantivyDocument {
    let mut document = TantivyDocument::new();
    document.add_text(FIELDS.name, spelt_out(&tool.name));
    let names = [&tool.name, &agent.name].into_iter().chain(&tool.annotations.title);
    for text in names.chain(&tool.tags).chain(&tool.examples) {
        document.add_text(FIELDS.text, searchable(text));
    }
    document.add_text(FIELDS.text, searchable(entry::description(agent, tool).unwrap_or_default()));
    document.add_text(FIELDS.text, searchable(&entry::parameters(agent, tool)));
    document
}
