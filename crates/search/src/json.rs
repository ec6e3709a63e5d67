//! The JSON forms of results, which are what `locus --json` prints.

use agent_locus_core::{json, without_secrets};
use serde::ser::SerializeMap as _;
use serde::{Serialize, Serializer};

use crate::Inspection;

impl Inspection {
    /// Whether it was read in full, and either declares an agent or has no problem.
    pub fn is_conclusive(&self) -> bool {
        !self.is_partial() && (self.problems.is_empty() || !self.agents.is_empty())
    }
}

/// It has no `target`, since it does not know which file was read.
impl Serialize for Inspection {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("tier", "cold")?;
        map.serialize_entry("stale", &false)?;
        map.serialize_entry("age_s", &0)?;
        map.serialize_entry("agents", &json::agents(&self.agents))?;
        map.serialize_entry("problems", &self.problems)?;
        map.serialize_entry("conclusive", &self.is_conclusive())?;
        map.serialize_entry("removed", &json::NONE)?;
        map.serialize_entry("tried", &json::NONE)?;
        if !self.links.is_empty() {
            let links: Vec<_> =
                self.links.iter().map(|url| without_secrets(url.as_str())).collect();
            map.serialize_entry("links", &links)?;
        }
        map.end()
    }
}
