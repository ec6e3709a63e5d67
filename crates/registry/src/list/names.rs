//! The names under which a list may speak of a target.

use std::sync::OnceLock;

use agent_locus_core::Target;
use smol_str::{SmolStr, ToSmolStr};

/// Worked out once for a listing, since parsing a URL for each candidate would slow every search.
#[derive(Clone, Debug, Default)]
pub(crate) struct CachedNames(OnceLock<Box<Names>>);

#[derive(Clone, Debug)]
pub(crate) struct Names {
    pub(super) exact: SmolStr,
    /// The same URL without its query string, if it has one.
    pub(super) bare: Option<SmolStr>,
    pub(super) host: SmolStr,
}

impl Names {
    pub(crate) fn of(target: &Target) -> Self {
        let shown = target.to_string();
        // The shown form serves a URL whose query string was left out of the store, too.
        let url = url::Url::parse(&shown).ok().filter(|_| target.domain().is_none());
        let bare = shown.split_once('?').and_then(|(bare, _)| bare.parse().ok());
        Self {
            exact: exact_name(target),
            bare: bare.as_ref().map(exact_name),
            host: url.as_ref().and_then(url::Url::host_str).unwrap_or(&shown).into(),
        }
    }
}

/// A URL goes by its digest: as it is shown, one query string looks like any other.
pub(super) fn exact_name(target: &Target) -> SmolStr {
    match target.domain() {
        Some(domain) => domain.as_str().into(),
        None => format_args!("/{}", target.digest()).to_smolstr(),
    }
}

impl CachedNames {
    pub(crate) fn of(&self, target: &Target) -> &Names {
        self.0.get_or_init(|| Names::of(target).into())
    }
}

/// It follows from the rest of its listing, so it sets no two apart.
impl PartialEq for CachedNames {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for CachedNames {}
