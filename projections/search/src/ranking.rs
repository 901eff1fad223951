//! The one ranking, for tools, memories and docs.
//!
//! A score is the text's likeness to the query, plus half the share of the query's words that it has.
//! Neither part is scaled to the best hit, so a weak match stays weak where there is no better one.

use std::cmp::Ordering;

use foldhash::HashMap;

use crate::words::{Match, Terms};

const WORDS_WEIGHT: f32 = 0.5;
/// A text that has no word of the query and is less alike than this has nothing to do with it.
const LEAST_LIKENESS: f32 = 0.15;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hit {
    pub score: f32,
    pub seq: u64,
    pub scope: u64,
}

impl Eq for Hit {}

/// By score, and then the newer first.
impl Ord for Hit {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.total_cmp(&other.score).then(self.seq.cmp(&other.seq))
    }
}

impl PartialOrd for Hit {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The hits, in no order. `likenesses` has each text that is embedded; without it the score is BM25.
pub(crate) fn combine(
    terms: &Terms,
    matches: Vec<Match>,
    likenesses: Option<Vec<Hit>>,
) -> Vec<Hit> {
    let hit = |found: &Match, score| Hit { score, seq: found.key, scope: found.scope };
    let Some(mut hits) = likenesses else {
        return matches.into_iter().map(|found| hit(&found, found.score.bm25)).collect();
    };
    let share = terms.share();
    let mut matches: HashMap<u64, &Match> =
        matches.iter().map(|found| (found.key, found)).collect();
    hits.retain_mut(|hit| match matches.remove(&hit.seq) {
        Some(found) => {
            hit.score = hit.score.max(0.0) + WORDS_WEIGHT * share(found.score);
            true
        }
        None => hit.score >= LEAST_LIKENESS,
    });
    // Until a text is embedded its words stand in for its meaning, or the others would bury it.
    let waiting = matches.values();
    hits.extend(waiting.map(|found| hit(found, (1.0 + WORDS_WEIGHT) * share(found.score))));
    hits
}
