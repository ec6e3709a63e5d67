//! The floor on relevance: whether a hit serves a request, or is only the nearest thing to it.

use tantivy::Score;

/// A long request has many words that no description would have. This many rare ones are enough.
const ENOUGH_RARE_WORDS: Score = 2.5;

/// The rank of the hit that shows how well the request matches what does not serve it.
pub(super) const BACKGROUND_RANK: usize = 5;
/// The limits allow for a few agents, and for many that all serve the request.
const LEAST_BACKGROUND: Score = 0.25;
const MOST_BACKGROUND: Score = 0.45;
const BACKGROUND_WEIGHT: Score = 0.8;
const LEAST_LEAD: Score = 0.225;

pub(super) enum Floor {
    /// The request has no text, or has a capability that every hit has.
    None,
    /// With the rarity of each of the request's words.
    Words(Vec<Score>),
    Score(Score),
}

impl Floor {
    /// For scores that are mostly cosines, best first.
    pub(super) fn of_meaning(mut scores: impl Iterator<Item = Score>) -> Self {
        let background = scores.nth(BACKGROUND_RANK - 1).unwrap_or_default();
        let background = background.clamp(LEAST_BACKGROUND, MOST_BACKGROUND);
        Self::Score(BACKGROUND_WEIGHT * background + LEAST_LEAD)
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
