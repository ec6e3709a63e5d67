//! How rare a query's words are over all pools, since rarity within one small answer means nothing.

use std::collections::HashMap;

use tantivy::query::Bm25StatisticsProvider;
use tantivy::schema::Field;
use tantivy::{Score, Searcher, Term};

use super::Pool;
use super::fields::FIELDS;
use super::segment::Segment;
use super::words::Word;

/// Among a handful of documents, a word that is in most of them is no common word.
const ASSUMED_OTHER_DOCUMENTS: u64 = 20;

pub(super) struct Statistics<'a> {
    searchers: Vec<&'a Searcher>,
    documents: u64,
    /// For the terms of the query's words, how many documents have each.
    frequencies: HashMap<Term, u64>,
}

impl<'a> Statistics<'a> {
    pub(super) fn new(pools: &'a [Pool], words: &[Word]) -> tantivy::Result<Self> {
        let segments = pools.iter().flat_map(|pool| pool.index.segments.iter());
        let searchers: Vec<_> = segments.map(Segment::searcher).collect();
        let documents = searchers.iter().map(|searcher| searcher.num_docs()).sum();
        let mut statistics = Self { searchers, documents, frequencies: HashMap::new() };
        for term in words.iter().flat_map(Self::terms_of) {
            let frequency = statistics.doc_freq(&term)?;
            statistics.frequencies.insert(term, frequency);
        }
        Ok(statistics)
    }

    pub(super) fn terms_of(word: &Word) -> [Term; 2] {
        [FIELDS.name, FIELDS.text].map(|field| Term::from_field_text(field, &word.stem))
    }

    pub(super) fn documents(&self) -> u64 {
        self.documents
    }

    pub(super) fn any_searcher(&self) -> Option<&'a Searcher> {
        self.searchers.first().copied()
    }

    pub(super) fn is_in_use(&self, term: &Term) -> bool {
        self.frequencies.get(term).is_some_and(|frequency| *frequency > 0)
    }

    /// The BM25 score of a word that only one document has.
    pub(super) fn rare_word_score(&self) -> Score {
        inverse_frequency(1, self.documents)
    }

    /// From near 0 for a word that every document has, to 1 for a word that at most one has.
    pub(super) fn rarity(&self, word: &Word) -> Score {
        let term = Term::from_field_text(FIELDS.text, &word.stem);
        let frequency = self.frequencies.get(&term).map_or(1, |frequency| 1.max(*frequency));
        let documents = self.documents + ASSUMED_OTHER_DOCUMENTS;
        inverse_frequency(frequency, documents) / inverse_frequency(1, documents)
    }
}

fn inverse_frequency(frequency: u64, documents: u64) -> Score {
    ((documents.saturating_sub(frequency) as Score + 0.5) / (frequency as Score + 0.5)).ln_1p()
}

impl Bm25StatisticsProvider for Statistics<'_> {
    /// At least one for each document: in a field that most leave empty, any text would seem too long to count.
    fn total_num_tokens(&self, field: Field) -> tantivy::Result<u64> {
        let each = self.searchers.iter().map(|searcher| searcher.total_num_tokens(field));
        Ok(each.sum::<tantivy::Result<u64>>()?.max(self.documents))
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(self.documents)
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        match self.frequencies.get(term) {
            Some(frequency) => Ok(*frequency),
            None => self.searchers.iter().map(|searcher| searcher.doc_freq(term)).sum(),
        }
    }
}
