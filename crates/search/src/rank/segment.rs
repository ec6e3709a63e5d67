//! Some listings with their text index, which is never changed.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use agent_locus_core::{Digest, Tool};

use super::entry::tools_of;
use super::fields::{Field, TextIndex, TextIndexBuilder};
use super::postings::{DocId, FieldIndex};
use crate::registries::listed::ListedAgent;

#[derive(Clone)]
pub(super) struct Segment {
    pub(super) documents: Arc<Documents>,
    /// The positions of listings.
    deleted: Arc<HashSet<usize>>,
    deleted_documents: usize,
}

/// Each listing has a document for its agent, and then one for each tool.
pub(super) struct Documents {
    listings: Vec<(ListedAgent, Range<DocId>)>,
    /// For each document, the position of its listing and any tool.
    entries: Vec<(usize, Option<Arc<Tool>>)>,
    text: TextIndex,
    /// Sorted, and made when it is first needed.
    by_owner: OnceLock<Vec<(Digest, usize)>>,
    /// Whether every listing has its vectors.
    pub(super) is_embedded: AtomicBool,
}

impl Segment {
    pub(super) fn build(given: Vec<ListedAgent>) -> Self {
        let mut text = TextIndexBuilder::default();
        let mut listings = Vec::with_capacity(given.len());
        let mut entries = Vec::new();
        for (position, listed) in given.into_iter().enumerate() {
            let first = entries.len() as DocId;
            text.push_agent(&listed.agent);
            entries.push((position, None));
            for tool in tools_of(&listed.agent) {
                text.push_tool(&listed.agent, &tool);
                entries.push((position, Some(tool)));
            }
            listings.push((listed, first..entries.len() as DocId));
        }
        let documents = Documents {
            listings,
            entries,
            text: text.finish(),
            by_owner: OnceLock::new(),
            is_embedded: AtomicBool::new(false),
        };
        Self { documents: Arc::new(documents), deleted: Arc::default(), deleted_documents: 0 }
    }

    /// It also finds the documents that have been deleted.
    pub(super) fn field(&self, field: Field) -> &FieldIndex {
        self.documents.text.field(field)
    }

    /// How many documents it was built with.
    pub(super) fn id_count(&self) -> usize {
        self.documents.entries.len()
    }

    /// The listing that a document is part of, with the ids of all its documents. `None` if it has
    /// been deleted.
    pub(super) fn listing_of(&self, id: DocId) -> Option<&(ListedAgent, Range<DocId>)> {
        self.listing(self.documents.entries.get(id as usize)?.0)
    }

    /// `None` for the document of an agent.
    pub(super) fn tool(&self, id: DocId) -> Option<&Arc<Tool>> {
        self.documents.entries.get(id as usize)?.1.as_ref()
    }

    /// How many of its documents have not been deleted.
    pub(super) fn len(&self) -> usize {
        self.id_count() - self.deleted_documents
    }

    pub(super) fn is_mostly_deleted(&self) -> bool {
        self.deleted_documents > self.len()
    }

    pub(super) fn listings_with_ids(&self) -> impl Iterator<Item = &(ListedAgent, Range<DocId>)> {
        (0..self.documents.listings.len()).filter_map(|position| self.listing(position))
    }

    pub(super) fn listings(&self) -> impl Iterator<Item = &ListedAgent> {
        self.listings_with_ids().map(|(listed, _)| listed)
    }

    pub(super) fn listings_of(&self, owner: Digest) -> impl Iterator<Item = &ListedAgent> {
        self.documents.positions_of(owner).filter_map(|position| Some(&self.listing(position)?.0))
    }

    pub(super) fn delete(&mut self, owner: Digest) {
        for position in self.documents.positions_of(owner) {
            if Arc::make_mut(&mut self.deleted).insert(position) {
                self.deleted_documents += self.documents.listings[position].1.len();
            }
        }
    }

    fn listing(&self, position: usize) -> Option<&(ListedAgent, Range<DocId>)> {
        self.documents.listings.get(position).filter(|_| !self.deleted.contains(&position))
    }
}

impl Documents {
    fn positions_of(&self, owner: Digest) -> impl Iterator<Item = usize> {
        let by_owner = self.by_owner.get_or_init(|| {
            let mut by_owner = Vec::new();
            for (position, (listed, _)) in self.listings.iter().enumerate() {
                by_owner.extend(listed.owner.as_ref().map(|owner| (owner.digest(), position)));
            }
            by_owner.sort_unstable();
            by_owner
        });
        let first = by_owner.partition_point(|(other, _)| *other < owner);
        by_owner[first..].iter().take_while(move |(other, _)| *other == owner).map(|(_, at)| *at)
    }
}
