//! A query's scores, on the same scale in every segment.

use agent_locus_core::{Query, QueryExt as _};
use tantivy::query::{AllQuery, BooleanQuery, ConstScoreQuery};
use tantivy::query::{EnableScoring, Query as TextQuery, TermQuery, Weight};
use tantivy::schema::IndexRecordOption;
use tantivy::{Score, Term};

use super::best::Best;
use super::fields::FIELDS;
use super::segment::Segment;
use super::statistics::Statistics;
use super::words::Word;
use super::{Origin, Pool};
use crate::registries::listed::ListedAgent;
use crate::semantic::QueryVector;

/// What one rare word in common adds to a cosine.
const WORD_WEIGHT: Score = 0.04;
/// Unrelated texts are about this similar.
const LEAST_COSINE: Score = 0.1;
/// With more terms, passing over documents (block-max WAND) takes longer than scoring them all.
const MAX_TERMS_TO_PRUNE: usize = 8;

pub(super) struct Scorer<'a> {
    /// `None` if the query has no word that is in any document.
    words: Option<Box<dyn Weight>>,
    term_count: usize,
    meaning: Option<&'a QueryVector>,
    rare_word_score: Score,
    /// Finds the agents that have the wanted capabilities.
    labels: Box<dyn Weight>,
    has_text: bool,
    has_labels: bool,
}

impl<'a> Scorer<'a> {
    /// `None` if there is no document.
    pub(super) fn new(
        statistics: &Statistics<'_>,
        query: &Query,
        words: &[Word],
        meaning: Option<&'a QueryVector>,
    ) -> tantivy::Result<Option<Self>> {
        let Some(any) = statistics.any_searcher() else { return Ok(None) };
        let scoring = EnableScoring::enabled_from_statistics_provider(statistics, any);

        let terms = words.iter().flat_map(Statistics::terms_of);
        let terms: Vec<_> = terms.filter(|it| statistics.is_in_use(it)).map(term_query).collect();
        let term_count = terms.len();
        let words = (!terms.is_empty()).then(|| BooleanQuery::union(terms).weight(scoring));

        let capabilities = query.wanted_capabilities();
        let labels = capabilities.iter().map(|it| Term::from_field_text(FIELDS.labels, it));
        let labels: Box<dyn TextQuery> = if capabilities.is_empty() {
            Box::new(ConstScoreQuery::new(Box::new(AllQuery), 0.0))
        } else {
            Box::new(BooleanQuery::intersection(labels.map(term_query).collect()))
        };
        Ok(Some(Self {
            words: words.transpose()?,
            term_count,
            meaning,
            rare_word_score: statistics.rare_word_score(),
            labels: labels.weight(scoring)?,
            has_text: query.wanted_text().is_some_and(|text| !text.is_empty()),
            has_labels: !capabilities.is_empty(),
        }))
    }

    /// Offers `best` each document of the pool that matches.
    pub(super) fn score<'p>(
        &self,
        pool: &'p Pool,
        best: &mut Best<'p, impl Fn(&ListedAgent) -> bool>,
    ) -> tantivy::Result<()> {
        for segment in pool.index.segments.iter() {
            match self.meaning {
                Some(meaning) => self.by_meaning(meaning, segment, best)?,
                None => self.by_words(segment, best)?,
            }
        }
        let needs_no_word = self.has_labels || !self.has_text || pool.origin == Origin::Chosen;
        if needs_no_word && !best.is_full() {
            best.begin_next_round();
            for segment in pool.index.segments.iter() {
                self.by_labels(segment, best)?;
            }
        }
        Ok(())
    }

    fn by_words<'p>(
        &self,
        segment: &'p Segment,
        best: &mut Best<'p, impl Fn(&ListedAgent) -> bool>,
    ) -> tantivy::Result<()> {
        let Some(words) = &self.words else { return Ok(()) };
        for reader in segment.searcher().segment_readers() {
            if self.term_count > MAX_TERMS_TO_PRUNE {
                words.for_each(reader, &mut |id, score| best.offer(segment, id, score))?;
            } else {
                words.for_each_pruning(best.threshold(), reader, &mut |id, score| {
                    best.offer(segment, id, score);
                    best.threshold()
                })?;
            }
        }
        Ok(())
    }

    fn by_meaning<'p>(
        &self,
        meaning: &QueryVector,
        segment: &'p Segment,
        best: &mut Best<'p, impl Fn(&ListedAgent) -> bool>,
    ) -> tantivy::Result<()> {
        let mut bonuses = vec![0.0; segment.searcher().num_docs() as usize];
        let weight = WORD_WEIGHT / self.rare_word_score;
        if let Some(words) = &self.words {
            for reader in segment.searcher().segment_readers() {
                words.for_each(reader, &mut |id, score| bonuses[id as usize] = weight * score)?;
            }
        }
        for (listed, ids) in segment.listings_with_ids() {
            let Some(vectors) = listed.vectors.get() else { continue };
            for (id, cosine) in ids.clone().zip(vectors.cosines(meaning)) {
                let bonus = bonuses[id as usize];
                if cosine >= LEAST_COSINE || bonus > 0.0 {
                    best.offer(segment, id, cosine.max(0.0) + bonus);
                }
            }
        }
        Ok(())
    }

    /// With text, these rank after all that match it.
    fn by_labels<'p>(
        &self,
        segment: &'p Segment,
        best: &mut Best<'p, impl Fn(&ListedAgent) -> bool>,
    ) -> tantivy::Result<()> {
        for reader in segment.searcher().segment_readers() {
            self.labels.for_each_pruning(best.threshold(), reader, &mut |id, score| {
                if let Some((_, ids)) = segment.listing_of(id).filter(|(_, ids)| ids.start == id) {
                    for id in ids.clone() {
                        best.offer(segment, id, if self.has_text { 0.0 } else { score });
                    }
                }
                best.threshold()
            })?;
        }
        Ok(())
    }
}

fn term_query(term: Term) -> Box<dyn TextQuery> {
    Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs))
}
