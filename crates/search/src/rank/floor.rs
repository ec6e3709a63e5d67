//! The floor on relevance: whether a hit serves a request, or is only the nearest thing to it.

use super::Score;
use super::statistics::Statistics;
use super::words::Word;

/// A long request has many words that no description would have. This many rare ones are enough.
const ENOUGH_RARE_WORDS: Score = 2.5;
/// For a word that no document has, and that is most likely an argument, as in "weather in Paris".
const VALUE_WEIGHT: Score = 0.4;

/// The rank of the hit that shows how well the request matches what does not serve it.
pub(super) const BACKGROUND_RANK: usize = 5;
const LEAST_BACKGROUND: Score = 0.25;
/// Many hits may all serve the request.
const MOST_BACKGROUND: Score = 0.45;
/// Among so few documents, even the nearest are far from any request, so a usual background is assumed.
const FEW_DOCUMENTS: u64 = 100;
const USUAL_BACKGROUND: Score = 0.31;
const LEAST_LEAD: Score = 0.156;

pub(super) enum Floor {
    /// The request has no text, or has a capability that every hit has.
    None,
    /// With the weight of each of the request's words.
    Words(Vec<Score>),
    Score(Score),
}

impl Floor {
    /// For scores that are mostly cosines, best first.
    pub(super) fn of_meaning(mut scores: impl Iterator<Item = Score>, documents: u64) -> Self {
        let background = scores.nth(BACKGROUND_RANK - 1).unwrap_or_default();
        let least = if documents < FEW_DOCUMENTS { USUAL_BACKGROUND } else { LEAST_BACKGROUND };
        Self::Score(background.clamp(least, MOST_BACKGROUND) + LEAST_LEAD)
    }

    pub(super) fn of_words(words: &[Word], statistics: &Statistics<'_>) -> Self {
        let weight = |word: &Word| {
            let is_known = statistics.is_in_use(word);
            if word.may_be_value && !is_known { VALUE_WEIGHT } else { statistics.rarity(word) }
        };
        Self::Words(words.iter().map(weight).collect())
    }

    pub(super) fn is_cleared_by(&self, score: Score, has_word: &[bool]) -> bool {
        match self {
            Self::None => true,
            Self::Score(least) => score >= *least,
            Self::Words(rarities) => {
                let sum = |is_found: bool| -> Score {
                    let words = rarities.iter().zip(has_word);
                    words.filter(|(_, has)| **has == is_found).map(|(rarity, _)| rarity).sum()
                };
                sum(true) > sum(false) || sum(true) >= ENOUGH_RARE_WORDS
            }
        }
    }
}
