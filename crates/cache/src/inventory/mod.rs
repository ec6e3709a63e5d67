//! Skills in bulk and across views, for operators: list, report by URL, forget, export and import.
//!
//! Each operation combines the store with the tenants in memory.

mod export;
mod import;
mod info;
mod inherit;
mod list;
mod memory;
mod report;
mod scopes;

use agent_locus_core::Target;
use agent_locus_core::store::StoreError;
pub use export::{Export, ExportError};
pub use import::Imported;
pub use info::SkillInfo;
pub use scopes::Scopes;

use crate::CacheRuntime;
use crate::driver::invalidation;

impl CacheRuntime {
    /// Forgets all that is known about `target`, or about every target, here and in the store.
    /// A walk that is in flight will not bring it back.
    pub async fn forget(&self, scopes: &Scopes, target: Option<&Target>) -> Result<(), StoreError> {
        let region = scopes.region(target);
        invalidation::forget(&self.shared, &[region], || self.shared.store.erase(region));
        self.flush().await?;
        self.shared.reindex_stored();
        Ok(())
    }
}
