//! A query's scores, on the same scale in every segment.

use agent_locus_core::{Query, QueryExt as _};

use super::best::Best;
use super::bm25::WeightedTerm;
use super::fields::Field;
use super::postings::DocId;
use super::segment::Segment;
use super::statistics::Statistics;
use super::words::Word;
use super::{Origin, Pool, Score};
use crate::registries::listed::ListedAgent;
use crate::semantic::QueryVector;

/// What one rare word in common adds to a cosine.
const WORD_WEIGHT: Score = 0.04;
/// Unrelated texts are about this similar.
const LEAST_COSINE: Score = 0.1;

pub(super) struct Scorer<'a> {
    words: Vec<WeightedTerm<'a>>,
    meaning: Option<&'a QueryVector>,
    rare_word_score: Score,
    /// The wanted capabilities.
    labels: Vec<WeightedTerm<'a>>,
    has_text: bool,
}

impl<'a> Scorer<'a> {
    pub(super) fn new(
        statistics: &Statistics<'_>,
        query: &'a Query,
        words: &'a [Word],
        meaning: Option<&'a QueryVector>,
    ) -> Self {
        let in_each_field = |word: &'a Word| {
            [Field::Name, Field::Text].map(|field| WeightedTerm::new(field, &word.stem, statistics))
        };
        let labels = query.wanted_capabilities().iter();
        Self {
            words: words.iter().flat_map(in_each_field).collect(),
            meaning,
            rare_word_score: statistics.rare_word_score(),
            labels: labels.map(|it| WeightedTerm::new(Field::Labels, it, statistics)).collect(),
            has_text: query.wanted_text().is_some_and(|text| !text.is_empty()),
        }
    }

    /// Offers `best` each document of the pool that matches.
    pub(super) fn score<'p>(
        &self,
        pool: &'p Pool,
        best: &mut Best<'p, impl Fn(&ListedAgent) -> bool>,
    ) {
        for segment in pool.index.segments.iter() {
            match self.meaning {
                Some(meaning) => self.by_meaning(meaning, segment, best),
                None => self.by_words(segment, best),
            }
        }
        let needs_no_word =
            !self.labels.is_empty() || !self.has_text || pool.origin == Origin::Chosen;
        if needs_no_word && !best.is_full() {
            best.begin_next_round();
            for segment in pool.index.segments.iter() {
                self.by_labels(segment, best);
            }
        }
    }

    /// For each document. It is zero for one that has none of the words, and empty if none has any.
    fn word_scores(&self, segment: &Segment) -> Vec<Score> {
        if self.words.iter().all(|term| term.scores(segment).next().is_none()) {
            return Vec::new();
        }
        let mut scores = vec![0.0; segment.id_count()];
        for term in &self.words {
            for (id, score) in term.scores(segment) {
                scores[id as usize] += score;
            }
        }
        scores
    }

    fn by_words<'p>(
        &self,
        segment: &'p Segment,
        best: &mut Best<'p, impl Fn(&ListedAgent) -> bool>,
    ) {
        let mut least = best.threshold().max(0.0);
        for (id, score) in (0..).zip(self.word_scores(segment)) {
            if score > least {
                best.offer(segment, id, score);
                least = best.threshold().max(0.0);
            }
        }
    }

    fn by_meaning<'p>(
        &self,
        meaning: &QueryVector,
        segment: &'p Segment,
        best: &mut Best<'p, impl Fn(&ListedAgent) -> bool>,
    ) {
        let word_scores = self.word_scores(segment);
        let weight = WORD_WEIGHT / self.rare_word_score;
        for (listed, ids) in segment.listings_with_ids() {
            let Some(vectors) = listed.vectors.get() else { continue };
            for (id, cosine) in ids.clone().zip(vectors.cosines(meaning)) {
                let bonus = word_scores.get(id as usize).map_or(0.0, |score| weight * score);
                if cosine >= LEAST_COSINE || bonus > 0.0 {
                    best.offer(segment, id, cosine.max(0.0) + bonus);
                }
            }
        }
    }

    /// The listings that have every wanted capability. With text, they rank after all that match it.
    fn by_labels<'p>(
        &self,
        segment: &'p Segment,
        best: &mut Best<'p, impl Fn(&ListedAgent) -> bool>,
    ) {
        let Some((first, others)) = self.labels.split_first() else {
            for id in 0..segment.id_count() as DocId {
                best.offer(segment, id, 0.0);
            }
            return;
        };
        for (agent, first_score) in first.scores(segment) {
            let others = others.iter().map(|label| label.score_of(segment, agent));
            let Some(other_scores) = others.sum::<Option<Score>>() else { continue };
            let score = if self.has_text { 0.0 } else { first_score + other_scores };
            if score > best.threshold()
                && let Some((_, ids)) = segment.listing_of(agent)
            {
                for id in ids.clone() {
                    best.offer(segment, id, score);
                }
            }
        }
    }
}
