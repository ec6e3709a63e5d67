//! The registries and the allow-list, as settings and as what each tenant is given.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use agent_locus_core::store::Shelf;
use agent_locus_core::{Allowance, Clock, Digest, Embedder, Source, Stage, without_secrets};
use agent_locus_net::{Access, Network, Transport};
use agent_locus_search::{AllowList, Finder, ListLocation, Registry};

use super::Searcher;
use super::indexer::Indexer;
use super::owners::OwnerCache;
use crate::{Builder, Error};

#[derive(Default)]
pub(crate) struct SearchSettings {
    registries: Vec<Registry>,
    allow_list: Option<ListLocation>,
    /// Read with the access of the first tenant, which is the operator's, and shared by all.
    opened: OnceLock<AllowList>,
    is_semantic: bool,
    model: Option<PathBuf>,
    /// Shared by all tenants.
    embedder: OnceLock<Option<Arc<dyn Embedder>>>,
}

impl fmt::Debug for SearchSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SearchSettings")
            .field("registries", &self.registries)
            .field("allow_list", &self.allow_list)
            .field("semantic", &self.is_semantic)
            .field("model", &self.model.as_ref().map(|it| without_secrets(&it.to_string_lossy())))
            .finish_non_exhaustive()
    }
}

impl Builder {
    /// Adds a registry for [`search`](crate::Locus::search). None is contacted unless it is named here.
    /// Its origin may be reached without an allowance; those that it lists or refers to may not.
    pub fn registry(mut self, registry: Registry) -> Self {
        self.search.registries.push(registry);
        self
    }

    /// Confines every tenant's discovery and search to the approved entries of a governed list.
    /// Configured agents need no entry.
    pub fn allow_list(mut self, location: impl Into<ListLocation>) -> Self {
        self.search.allow_list = Some(location.into());
        self
    }

    /// Ranks searches by meaning as well as by words. The first one fetches a model of 24 MB from
    /// Hugging Face, unless its cache folder has it already or [`model`](Self::model) names another.
    #[cfg(feature = "semantic")]
    pub fn semantic(mut self, is_semantic: bool) -> Self {
        self.search.is_semantic = is_semantic;
        self
    }

    /// Turns [`semantic`](Self::semantic) ranking on, with the ONNX model and the `tokenizer.json` in `folder`.
    #[cfg(feature = "semantic")]
    pub fn model(mut self, folder: impl Into<PathBuf>) -> Self {
        self.search.model = Some(folder.into());
        self.semantic(true)
    }

    /// `folder` is what a relative path starts from.
    pub(crate) fn registry_written(
        self,
        text: &str,
        folder: &std::path::Path,
    ) -> Result<Self, Error> {
        let registry: Registry = text.parse().map_err(|error| Error::setting("registry", error))?;
        Ok(self.registry(match registry.location() {
            ListLocation::File(path) => ListLocation::File(folder.join(path)).into(),
            ListLocation::Url(_) => registry,
        }))
    }

    pub(crate) fn allow_list_written(
        self,
        text: &str,
        folder: &std::path::Path,
    ) -> Result<Self, Error> {
        Ok(self.allow_list(
            match text.parse().map_err(|error| Error::setting("allow-list", error))? {
                ListLocation::File(path) => ListLocation::File(folder.join(path)),
                url => url,
            },
        ))
    }
}

impl SearchSettings {
    /// The allow-list's part of a view. Registries have none: they change no target's answers.
    pub(crate) fn identity(&self) -> Option<Digest> {
        self.allow_list.clone().map(|location| Registry::from(location).identity())
    }

    /// Those of the registries and of the allow-list.
    pub(crate) fn urls(&self) -> impl Iterator<Item = url::Url> {
        let locations =
            self.registries.iter().map(Registry::location).chain(self.allow_list.clone());
        locations.filter_map(|location| match location {
            ListLocation::Url(url) => Some(url),
            ListLocation::File(_) => None,
        })
    }

    /// One tenant's searcher. Its `sources` are put under the allow-list.
    pub(crate) fn open(
        &self,
        transport: &Transport,
        access: Access,
        shelf: Arc<dyn Shelf>,
        clock: &Arc<dyn Clock>,
        sources: &mut [Arc<dyn Source>],
    ) -> Searcher {
        let origins = self.urls().filter_map(|url| Allowance::origin_of(&url));
        let policy = access.policy.clone();
        let has_private = access.keyring.has_private();
        let issuers = access.keyring.issuer_urls().filter(|url| access.operator_policy.names(url));
        let origins = origins.chain(issuers.filter_map(Allowance::origin_of));
        let access = Access { operator_policy: policy.clone().widened(origins), ..access };
        // Each has a network of its own, so that a registry's rate limit cannot pause the allow-list.
        let network = || Network::with_access(transport, access.clone(), Arc::clone(&shelf));

        let mut finder = Finder::new(
            self.registries.clone(),
            network(),
            policy,
            Arc::clone(&shelf),
            Arc::clone(clock),
        );
        if let Some(location) = &self.allow_list {
            let list = self
                .opened
                .get_or_init(|| AllowList::new(location.clone(), network(), Arc::clone(clock)));
            for source in sources.iter_mut().filter(|source| source.stage() != Stage::Operator) {
                *source = list.restrict(Arc::clone(source));
            }
            finder = finder.with_allow_list(list.clone());
        }
        if let Some(embedder) = self.embedder.get_or_init(|| self.embedder()) {
            finder = finder.with_embedder(Arc::clone(embedder));
        }
        // An entry does not say whether a credential was needed to find its owner, so any might have been.
        let shelf = Some(shelf).filter(|_| !has_private);
        let registries = Digest::of(self.registries.iter().map(Registry::identity));
        let ranking = if self.is_semantic { "meaning" } else { "words" };
        Searcher {
            finder: Arc::new(finder),
            owners: OwnerCache::new(shelf, registries, ranking),
            indexer: Indexer::default(),
            guard: None,
            configured: OnceLock::new(),
        }
    }

    fn embedder(&self) -> Option<Arc<dyn Embedder>> {
        #[cfg(feature = "semantic")]
        if self.is_semantic {
            return Some(Arc::new(agent_locus_embed::OnnxEmbedder::new(self.model.clone())));
        }
        None
    }
}
