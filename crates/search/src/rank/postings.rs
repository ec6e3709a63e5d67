//! An inverted index of one field: for each term, the documents that have it.

use std::collections::HashMap;

use smallvec::SmallVec;
use smol_str::SmolStr;

/// A document's position in its segment.
pub(super) type DocId = u32;

#[derive(Clone, Copy)]
pub(super) struct Posting {
    pub(super) document: DocId,
    /// How often the document has the term.
    pub(super) frequency: u32,
}

/// Flat arrays, since most terms are in only one document and a list for each would be most of the memory.
pub(super) struct FieldIndex {
    /// Sorted, each with the end of its postings.
    terms: Box<[(SmolStr, usize)]>,
    /// Each term's are in the order of their documents.
    postings: Box<[Posting]>,
    /// How many terms each document has.
    lengths: Box<[u32]>,
    total_length: u64,
}

impl FieldIndex {
    pub(super) fn postings(&self, term: &str) -> &[Posting] {
        let Ok(position) = self.terms.binary_search_by(|(own, _)| own.as_str().cmp(term)) else {
            return &[];
        };
        let start = self.terms[..position].last().map_or(0, |(_, end)| *end);
        &self.postings[start..self.terms[position].1]
    }

    pub(super) fn length_of(&self, document: DocId) -> u32 {
        self.lengths[document as usize]
    }

    pub(super) fn total_length(&self) -> u64 {
        self.total_length
    }
}

#[derive(Default)]
pub(super) struct FieldIndexBuilder {
    postings: HashMap<SmolStr, SmallVec<[Posting; 2]>>,
    lengths: Vec<u32>,
}

impl FieldIndexBuilder {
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
    }

    pub(super) fn finish(self) -> FieldIndex {
        let mut lists = Vec::from_iter(self.postings);
        lists.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        let mut terms = Vec::with_capacity(lists.len());
        let mut postings = Vec::with_capacity(lists.iter().map(|(_, list)| list.len()).sum());
        for (term, list) in lists {
            postings.extend(list);
            terms.push((term, postings.len()));
        }
        FieldIndex {
            terms: terms.into(),
            postings: postings.into(),
            total_length: self.lengths.iter().copied().map(u64::from).sum(),
            lengths: self.lengths.into(),
        }
    }
}
