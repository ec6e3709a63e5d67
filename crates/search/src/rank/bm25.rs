//! Okapi BM25: what one term of a query adds to a document's score.

use super::Score;
use super::fields::Field;
use super::postings::{DocId, FieldIndex, Posting};
use super::segment::Segment;
use super::statistics::Statistics;

/// How soon repeating a term stops counting. This and `B` have Lucene's values.
const K1: Score = 1.2;
/// How much a long document is marked down.
const B: Score = 0.75;

pub(super) struct WeightedTerm<'a> {
    field: Field,
    term: &'a str,
    idf: Score,
    average_length: Score,
}

impl<'a> WeightedTerm<'a> {
    pub(super) fn new(field: Field, term: &'a str, statistics: &Statistics<'_>) -> Self {
        let idf = statistics.idf(field, term);
        Self { field, term, idf, average_length: statistics.average_length(field) }
    }

    /// The documents that have the term, in order. Each score is above zero.
    pub(super) fn scores(&self, segment: &Segment) -> impl Iterator<Item = (DocId, Score)> {
        let index = segment.field(self.field);
        index.postings(self.term).iter().map(|it| (it.document, self.score(index, *it)))
    }

    /// `None` if the document lacks the term.
    pub(super) fn score_of(&self, segment: &Segment, document: DocId) -> Option<Score> {
        let index = segment.field(self.field);
        let postings = index.postings(self.term);
        let position = postings.binary_search_by_key(&document, |it| it.document).ok()?;
        Some(self.score(index, postings[position]))
    }

    fn score(&self, index: &FieldIndex, posting: Posting) -> Score {
        let frequency = posting.frequency as Score;
        let relative_length = index.length_of(posting.document) as Score / self.average_length;
        self.idf * (K1 + 1.0) * frequency / (frequency + K1 * (1.0 - B + B * relative_length))
    }
}
