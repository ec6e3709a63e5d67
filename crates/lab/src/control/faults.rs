//! Which fault applies where.

use std::collections::HashMap;

pub(crate) struct Faults<F> {
    everywhere: Option<F>,
    by_place: HashMap<String, F>,
}

impl<F> Default for Faults<F> {
    fn default() -> Self {
        Self { everywhere: None, by_place: HashMap::new() }
    }
}

impl<F: Copy> Faults<F> {
    pub(crate) fn set_everywhere(&mut self, fault: F) {
        self.everywhere = Some(fault);
    }

    pub(crate) fn set(&mut self, place: String, fault: F) {
        self.by_place.insert(place, fault);
    }

    pub(crate) fn clear(&mut self, place: &str) {
        self.by_place.remove(place);
    }

    /// The fault for a request that is in all of `places`, given narrowest first.
    pub(crate) fn at(&self, places: &[&str]) -> Option<F> {
        places.iter().find_map(|place| self.by_place.get(*place).copied()).or(self.everywhere)
    }
}
