//! A router that does not keep its tenant alive.

use std::sync::{Arc, Weak};

use super::Router;
use super::record::Observer;
use crate::Locus;
use crate::process::{Process, Tenant};

/// For something that the tenant itself holds.
pub(crate) struct WeakRouter {
    tenant: Weak<Tenant>,
    process: Weak<Process>,
    observer: Option<Arc<Observer>>,
}

impl Router {
    pub(crate) fn locus(&self) -> &Locus {
        &self.locus
    }

    pub(crate) fn downgrade(&self) -> WeakRouter {
        WeakRouter {
            tenant: Arc::downgrade(&self.locus.tenant),
            process: Arc::downgrade(&self.locus.process),
            observer: self.observer.clone(),
        }
    }
}

impl WeakRouter {
    pub(crate) fn upgrade(&self) -> Option<Router> {
        let tenant = self.tenant.upgrade()?;
        let locus = Locus { tenant, process: self.process.upgrade()?, is_root: false };
        Some(Router { locus, observer: self.observer.clone() })
    }
}
