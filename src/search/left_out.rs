//! What takes the place of search in a build without that feature: asking for it is an error.

use std::path::Path;
use std::sync::Arc;

use agent_locus_cache::{Cache, Discovery, Skill};
use agent_locus_core::store::Shelf;
use agent_locus_core::{AgentId, Clock, Digest, Query, Source};
use agent_locus_net::{Access, Transport};

use crate::budget::Budget;
use crate::{Builder, Error, Locus};

pub(crate) struct Searcher;

impl Searcher {
    pub(crate) fn guarding(self, _: &Cache, _: &Arc<dyn Clock>) -> Self {
        self
    }

    pub(crate) fn wake(&self) {}

    pub(crate) async fn discover(&self, cache: &Cache, query: &Query) -> Discovery {
        cache.discover(query).await
    }

    pub(crate) async fn resolve(&self, cache: &Cache, query: &Query) -> Result<Skill, Error> {
        cache.resolve(query).await.map_err(Error::unresolved)
    }

    pub(crate) async fn permits(&self, _: &Skill, _: &Budget) -> bool {
        true
    }

    pub(crate) async fn maintain(&self) {}
}

#[derive(Debug, Default)]
pub(crate) struct SearchSettings {}

fn left_out(setting: &str) -> Error {
    Error::setting(setting, "this build of agent-locus lacks the feature \"search\"")
}

impl SearchSettings {
    pub(crate) fn identity(&self) -> Option<Digest> {
        None
    }

    pub(crate) fn urls(&self) -> impl Iterator<Item = url::Url> {
        std::iter::empty()
    }

    pub(crate) fn open(
        &self,
        _: &Transport,
        _: Access,
        _: Arc<dyn Shelf>,
        _: &Arc<dyn Clock>,
        _: &mut [Arc<dyn Source>],
    ) -> Searcher {
        Searcher
    }
}

impl Builder {
    pub(crate) fn registry_written(self, _: &str, _: &Path) -> Result<Self, Error> {
        Err(left_out("registry"))
    }

    pub(crate) fn allow_list_written(self, _: &str, _: &Path) -> Result<Self, Error> {
        Err(left_out("allow-list"))
    }
}

impl Locus {
    pub(crate) fn hot_by_search(&self, _: &Query) -> Option<Skill> {
        None
    }

    pub(crate) async fn alternative_owners(
        &self,
        query: &Query,
        _: &Skill,
        _: &[AgentId],
    ) -> Vec<Query> {
        vec![query.clone()]
    }

    pub(crate) async fn resolve_by_search(&self, _: &Query) -> Result<Skill, Error> {
        Err(left_out("a query that goes to search"))
    }
}
