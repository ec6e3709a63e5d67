//! Listings in immutable segments, so that a change rebuilds little and searches take no lock.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use agent_locus_core::{Agent, Digest};

use super::segment::Segment;
use crate::registries::listed::ListedAgent;

/// A search looks each word up in each segment, and a change may rebuild a whole one.
const DOCUMENTS_PER_SEGMENT: usize = 16_384;
/// A segment this small is rebuilt together with any new listings.
const SMALL_SEGMENT: usize = 32;

#[derive(Clone, Default)]
pub(crate) struct Index {
    pub(super) segments: Arc<[Segment]>,
}

impl Index {
    /// An index of `listings`, which shares with this one every segment that is unchanged. It blocks.
    pub(crate) fn updated(&self, listings: Vec<ListedAgent>) -> Self {
        let documents: usize = listings.iter().map(size).sum();
        let count = documents.div_ceil(DOCUMENTS_PER_SEGMENT).next_power_of_two();
        let mut groups = vec![Vec::new(); count];
        for listed in listings {
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(listed.agent.id);
            groups[hash as usize % count].push(listed);
        }
        let mut segments = Vec::new();
        for mut group in groups.into_iter().filter(|group| !group.is_empty()) {
            group.sort_by(by_name);
            segments.push(match self.segments.iter().find(|it| it.listings().eq(&group)) {
                Some(unchanged) => unchanged.clone(),
                None => Segment::build(group),
            });
        }
        Self { segments: segments.into() }
    }

    /// This index with new listings for some owners, which are named by their digests. It blocks.
    ///
    /// An owner's former listings are only marked as deleted, and its new ones go into a new segment.
    pub(crate) fn with_owners_replaced(
        &self,
        changes: impl IntoIterator<Item = (Digest, Vec<ListedAgent>)>,
    ) -> Self {
        let mut segments = self.segments.to_vec();
        let mut added = Vec::new();
        for (owner, mut listings) in changes {
            let mut former: Vec<_> = segments.iter().flat_map(|it| it.listings_of(owner)).collect();
            former.sort_by(|a, b| by_name(a, b));
            listings.sort_by(by_name);
            if !former.into_iter().eq(&listings) {
                for segment in &mut segments {
                    segment.delete(owner);
                }
                added.extend(listings);
            }
        }

        // Merging segments of like size keeps their number logarithmic, and most rebuilds small.
        segments.sort_by_key(Segment::len);
        let mut kept = Vec::new();
        let mut documents: usize = added.iter().map(size).sum();
        for segment in segments {
            let is_mergeable = !added.is_empty()
                && segment.len() <= documents.max(SMALL_SEGMENT)
                && segment.len() + documents <= DOCUMENTS_PER_SEGMENT;
            if is_mergeable || segment.is_mostly_deleted() {
                documents += segment.len();
                added.extend(segment.listings().cloned());
            } else {
                kept.push(segment);
            }
        }
        added.sort_by(by_name);
        let mut batch = Vec::new();
        let mut batch_documents = 0;
        for listed in added {
            batch_documents += size(&listed);
            documents -= size(&listed);
            batch.push(listed);
            if batch_documents >= DOCUMENTS_PER_SEGMENT || documents == 0 {
                kept.push(Segment::build(std::mem::take(&mut batch)));
                batch_documents = 0;
            }
        }
        Self { segments: kept.into() }
    }
}

/// The order within a segment, and so among hits of equal score.
pub(super) fn by_name(a: &ListedAgent, b: &ListedAgent) -> std::cmp::Ordering {
    let (a, b) = (&a.agent, &b.agent);
    (&a.name, &a.protocol, a.id).cmp(&(&b.name, &b.protocol, b.id))
}

/// How many documents it takes: one for the agent, and one for each tool.
fn size(listed: &ListedAgent) -> usize {
    let Agent { tools, capabilities, .. } = &*listed.agent;
    1 + if tools.is_empty() { capabilities.len() } else { tools.len() }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use agent_locus_core::{Protocol, Target};

    use super::*;

    fn owner(number: usize, names: &[&str]) -> (Digest, Vec<ListedAgent>) {
        let target: Target = format!("owner{number}.test").parse().unwrap();
        let listed = |name: &&str| {
            ListedAgent::known((target.clone(), Arc::new(Agent::new(*name, Protocol::Mcp, []))))
        };
        (target.digest(), names.iter().map(listed).collect())
    }

    /// How many documents were indexed to get from `before` to `after`.
    fn rebuilt(before: &Index, after: &Index) -> usize {
        let is_new = |segment: &&Segment| {
            !before.segments.iter().any(|old| Arc::ptr_eq(&old.documents, &segment.documents))
        };
        after.segments.iter().filter(is_new).map(Segment::len).sum()
    }

    #[test]
    fn only_the_listings_of_an_owner_that_has_changed_are_indexed_again() {
        let crowd = (0..500).map(|number| owner(number, &["one", "two"]));
        let before = Index::default().with_owners_replaced(crowd);
        for (names, count) in [(&["two", "one"][..], 0), (&["one", "three"], 2), (&[], 0)] {
            let after = before.with_owners_replaced([owner(7, names)]);
            assert_eq!(rebuilt(&before, &after), count, "{names:?}");
        }
    }

    #[test]
    fn many_changes_leave_the_latest_listings_in_a_few_segments() {
        let mut index = Index::default();
        let mut latest = BTreeMap::new();
        for step in 0..300 {
            let name = format!("agent{step}");
            let names = [name.as_str(), "other"];
            let (digest, listings) = owner(step * step % 101, &names[..step % 3]);
            index = index.with_owners_replaced([(digest, listings.clone())]);
            latest.insert(digest, listings);
            assert!(index.segments.len() <= 5);
        }
        for (digest, listings) in latest {
            let mut held: Vec<_> =
                index.segments.iter().flat_map(|it| it.listings_of(digest)).collect();
            held.sort_by(|a, b| by_name(a, b));
            assert!(held.into_iter().eq(&listings));
        }
    }
}
