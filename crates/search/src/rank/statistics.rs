//! How rare a query's words are over all pools, since rarity within one small answer means nothing.

use super::fields::Field;
use super::postings::FieldIndex;
use super::segment::Segment;
use super::words::Word;
use super::{Pool, Score};

/// Among a handful of documents, a word that is in most of them is no common word.
const ASSUMED_OTHER_DOCUMENTS: u64 = 20;

/// Documents that have been deleted count until their segment is rebuilt.
pub(super) struct Statistics<'a> {
    segments: Vec<&'a Segment>,
    documents: u64,
}

impl<'a> Statistics<'a> {
    pub(super) fn new(pools: &'a [Pool]) -> Self {
        let segments: Vec<_> = pools.iter().flat_map(|pool| pool.index.segments.iter()).collect();
        let documents = segments.iter().map(|segment| segment.id_count() as u64).sum();
        Self { segments, documents }
    }

    pub(super) fn documents(&self) -> u64 {
        self.documents
    }

    pub(super) fn is_in_use(&self, word: &Word) -> bool {
        [Field::Name, Field::Text].into_iter().any(|field| self.frequency(field, &word.stem) > 0)
    }

    /// BM25's inverse document frequency.
    pub(super) fn idf(&self, field: Field, term: &str) -> Score {
        inverse_frequency(self.frequency(field, term), self.documents)
    }

    /// At least one: in a field that most leave empty, any text would seem too long to count.
    pub(super) fn average_length(&self, field: Field) -> Score {
        let total: u64 = self.indexes(field).map(FieldIndex::total_length).sum();
        (total as Score / self.documents.max(1) as Score).max(1.0)
    }

    /// The BM25 score of a word that only one document has.
    pub(super) fn rare_word_score(&self) -> Score {
        inverse_frequency(1, self.documents)
    }

    /// From near 0 for a word that every document has, to 1 for a word that at most one has.
    pub(super) fn rarity(&self, word: &Word) -> Score {
        let frequency = self.frequency(Field::Text, &word.stem).max(1);
        let documents = self.documents + ASSUMED_OTHER_DOCUMENTS;
        inverse_frequency(frequency, documents) / inverse_frequency(1, documents)
    }

    /// How many documents have the term.
    fn frequency(&self, field: Field, term: &str) -> u64 {
        self.indexes(field).map(|index| index.postings(term).len() as u64).sum()
    }

    fn indexes(&self, field: Field) -> impl Iterator<Item = &FieldIndex> {
        self.segments.iter().map(move |segment| segment.field(field))
    }
}

fn inverse_frequency(frequency: u64, documents: u64) -> Score {
    ((documents.saturating_sub(frequency) as Score + 0.5) / (frequency as Score + 0.5)).ln_1p()
}
