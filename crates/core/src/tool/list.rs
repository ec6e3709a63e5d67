//! An agent's tools.

use std::collections::HashSet;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Tool;
use crate::Digest;

const MAX_TOOLS: usize = 20_000;
const MAX_BYTES: usize = 32 << 20;

/// An agent's tools, each name once. It is cheap to clone and to compare.
///
/// Collecting into it holds every tool to the limits on its text.
#[derive(Clone, Default)]
pub struct Tools(Option<Arc<List>>);

struct List {
    tools: Box<[Arc<Tool>]>,
    digest: Digest,
    bytes: usize,
}

impl Tools {
    /// The tool with exactly this name.
    pub fn named(&self, name: &str) -> Option<&Arc<Tool>> {
        self.iter().find(|tool| tool.name == name)
    }

    /// Equal for two lists exactly when they are.
    #[doc(hidden)]
    pub fn digest(&self) -> Digest {
        self.0.as_ref().map(|list| list.digest).unwrap_or_default()
    }

    /// Roughly the memory that it holds.
    #[doc(hidden)]
    pub fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |list| list.bytes)
    }
}

impl FromIterator<Tool> for Tools {
    fn from_iter<I: IntoIterator<Item = Tool>>(given: I) -> Self {
        let mut tools = Vec::new();
        let mut names = HashSet::new();
        let mut bytes = 0;
        for mut tool in given.into_iter().take(MAX_TOOLS) {
            tool.cut_to_size();
            if bytes > MAX_BYTES {
                tool = Tool::new(tool.name);
            }
            if names.insert(tool.name.clone()) {
                bytes += tool.bytes();
                tools.push(Arc::new(tool));
            }
        }
        if tools.is_empty() {
            return Self(None);
        }
        let digest = Digest::of(tools.iter().map(|tool| digest_of(tool)));
        Self(Some(Arc::new(List { tools: tools.into(), digest, bytes })))
    }
}

fn digest_of(tool: &Tool) -> Digest {
    let Tool { name, description, examples, tags, input_schema, annotations, operation } = tool;
    let rest = serde_json::to_string(&(examples, tags, annotations, operation)).ok();
    let schema = input_schema.as_ref().map(|schema| schema.as_str());
    Digest::of_optional([Some(name.as_str()), description.as_deref(), schema, rest.as_deref()])
}

impl Deref for Tools {
    type Target = [Arc<Tool>];

    fn deref(&self) -> &[Arc<Tool>] {
        self.0.as_ref().map_or(&[], |list| &list.tools)
    }
}

impl PartialEq for Tools {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl Eq for Tools {}

impl fmt::Debug for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Tools {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Tools {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::<Tool>::deserialize(deserializer)?.into_iter().collect())
    }
}
