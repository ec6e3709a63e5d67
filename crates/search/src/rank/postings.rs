//! An inverted index of one field: for each term, the documents that have it.

use std::collections::HashMap;

use smol_str::SmolStr;

/// A document's position in its segment.
pub(super) type DocId = u32;

#[derive(Clone, Copy)]
pub(super) struct Posting {
    pub(super) document: DocId,
    /// How often the document has the term.
    pub(super) frequency: u32,
}

#[derive(Default)]
pub(super) struct FieldIndex {
    /// Each list is in the order of its documents.
    postings: HashMap<SmolStr, Vec<Posting>>,
    /// How many terms each document has.
    lengths: Vec<u32>,
    total_length: u64,
}

impl FieldIndex {
    /// Adds the next document.
    pub(super) fn push(&mut self, terms: impl IntoIterator<Item = SmolStr>) {
        let document = self.lengths.len() as DocId;
        let mut length = 0;
        for term in terms {
            length += 1;
            let postings = self.postings.entry(term).or_default();
            match postings.last_mut() {
                Some(last) if last.document == document => last.frequency += 1,
                _ => postings.push(Posting { document, frequency: 1 }),
            }
        }
        self.lengths.push(length);
        self.total_length += u64::from(length);
    }

    pub(super) fn postings(&self, term: &str) -> &[Posting] {
        self.postings.get(term).map_or(&[], Vec::as_slice)
    }

    pub(super) fn length_of(&self, document: DocId) -> u32 {
        self.lengths[document as usize]
    }

    pub(super) fn total_length(&self) -> u64 {
        self.total_length
    }
}
