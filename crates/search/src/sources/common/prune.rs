//! Parsing only the wanted parts of a document, within a budget, from any self-describing format.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;

use agent_locus_net::parse::budget::Budget;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// A value's slot in its container, with the slack that a growing container leaves.
const BYTES_PER_VALUE: usize = 96;
/// What a field takes beyond that: its hash, its index and the allocation of its key.
const BYTES_PER_KEY: usize = 80;
/// The smallest allocation of an array or object that is not empty.
const BYTES_PER_CONTAINER: usize = 256;
pub(crate) const MERGE_KEY: &str = "<<";
pub(crate) const REFERENCE_KEY: &str = "$ref";

/// Which parts of a value to build. The rest is passed over.
#[derive(Clone, Copy)]
pub(crate) enum Keep {
    Nothing,
    All,
    Scalar,
    /// A scalar as it is spelt, if [`Pruner::is_verbatim`] is set.
    Verbatim,
    /// All of it as a string of JSON, which takes far less time and memory than its tree.
    Text,
    /// These fields of an object, in any letter case, and its `$ref`.
    Fields(&'static [(&'static str, Keep)]),
    /// Up to this many items of an array, or fields of an object.
    Each(usize, &'static Keep),
}

impl Keep {
    /// What to keep of the field `name`, and under which spelling.
    pub(crate) fn field(self, name: &str) -> (&str, Self) {
        match self {
            Self::Fields(_) if name == REFERENCE_KEY => (name, Self::Scalar),
            Self::Fields(fields) => {
                let field = fields.iter().find(|(wanted, _)| wanted.eq_ignore_ascii_case(name));
                field.copied().unwrap_or((name, Self::Nothing))
            }
            _ => (name, self.item()),
        }
    }

    pub(crate) fn item(self) -> Self {
        match self {
            Self::All => Self::All,
            Self::Each(_, each) => *each,
            _ => Self::Nothing,
        }
    }
}

/// Places to keep that are known only at run time, as a tree of keys.
#[derive(Default)]
pub(crate) struct Targets {
    keep: Option<Keep>,
    children: HashMap<String, Targets>,
}

impl Targets {
    pub(crate) fn insert(&mut self, keys: impl Iterator<Item = String>, keep: Keep) {
        let mut node = self;
        for key in keys {
            node = node.children.entry(key).or_default();
        }
        node.keep.get_or_insert(keep);
    }
}

/// What a pass reads.
#[derive(Clone, Copy)]
pub(crate) enum Input {
    Json,
    Yaml,
    /// What an earlier pass has built, in which [`Keep::Text`] is a string already.
    Pruned,
}

/// The state of one pass over a document.
pub(crate) struct Pruner<'a> {
    budget: &'a Budget,
    pub(crate) input: Input,
    /// What YAML may still be turned into for [`Keep::Text`]. Past that, such values are null.
    pub(crate) text_bytes_left: Cell<usize>,
    /// Whether the format's strings need no quotes, so that `1.10` can be read as one.
    pub(crate) is_verbatim: bool,
    /// The limit at which a list was cut, if one was.
    pub(crate) cut_at: Cell<Option<usize>>,
}

impl<'a> Pruner<'a> {
    pub(crate) fn new(budget: &'a Budget) -> Self {
        Self {
            budget,
            input: Input::Pruned,
            text_bytes_left: Cell::new(0),
            is_verbatim: false,
            cut_at: Cell::new(None),
        }
    }

    /// Text is no larger than a few times its document, so only its copies count against the budget.
    fn read_text<'de, D: Deserializer<'de>>(&self, from: D) -> Result<Value, D::Error> {
        match self.input {
            Input::Json => {
                Ok(String::from(Box::<str>::from(Box::<RawValue>::deserialize(from)?)).into())
            }
            Input::Yaml if self.text_bytes_left.get() == 0 => self.read(from, Keep::Nothing, None),
            Input::Yaml => {
                let text = Pruner::new(&Budget::default()).read(from, Keep::All, None)?.to_string();
                let left = self.text_bytes_left.get().checked_sub(text.len());
                self.text_bytes_left.set(left.unwrap_or(0));
                Ok(left.map(|_| text).into())
            }
            Input::Pruned => self.read(from, Keep::Scalar, None),
        }
    }

    /// Builds what `keep` and `targets` name. If it fails, the budget may be the reason.
    pub(crate) fn read<'de, D: Deserializer<'de>>(
        &self,
        from: D,
        keep: Keep,
        targets: Option<&Targets>,
    ) -> Result<Value, D::Error> {
        Node::new(self, keep, targets).deserialize(from)
    }
}

/// One value of the document, and what is wanted of it.
#[derive(Clone, Copy)]
struct Node<'a> {
    pruner: &'a Pruner<'a>,
    keep: Keep,
    targets: Option<&'a Targets>,
    /// Whether it is the value of YAML's merge key: a mapping, or a list of them.
    is_merged: bool,
}

impl<'a> Node<'a> {
    fn new(pruner: &'a Pruner<'a>, keep: Keep, targets: Option<&'a Targets>) -> Self {
        let keep = targets.and_then(|it| it.keep).unwrap_or(keep);
        Self { pruner, keep, targets, is_merged: false }
    }

    fn skipped(self) -> Self {
        Self::new(self.pruner, Keep::Nothing, None)
    }

    fn is_skipped(self) -> bool {
        matches!(self.keep, Keep::Nothing) && self.targets.is_none()
    }

    fn target(self, key: &str) -> Option<&'a Targets> {
        self.targets?.children.get(key)
    }

    /// Whether one more child may join the `kept` ones. If not, the cut is recorded.
    fn has_room(self, kept: usize) -> bool {
        match self.keep {
            Keep::Each(most, _) if kept >= most => {
                self.pruner.cut_at.set(Some(most));
                false
            }
            _ => true,
        }
    }

    fn spend<E: Error>(self, bytes: usize) -> Result<(), E> {
        self.pruner.budget.spend(bytes).map_err(|problem| E::custom(problem.message))
    }

    /// Counts a child that joins the `kept` ones.
    fn spend_on_child<E: Error>(self, kept: usize, key_bytes: usize) -> Result<(), E> {
        let container = if kept == 0 { BYTES_PER_CONTAINER } else { 0 };
        self.spend(container + BYTES_PER_VALUE + key_bytes)
    }

    fn scalar<E>(self, value: impl Into<Value>) -> Result<Value, E> {
        Ok(if self.is_skipped() { Value::Null } else { value.into() })
    }

    /// A mapping's own fields outrank merged ones, and an earlier merged mapping a later one.
    fn merge(self, kept: &mut Map<String, Value>, merged: Value) {
        match merged {
            Value::Object(fields) => {
                for (key, value) in fields {
                    if !kept.contains_key(&key) && self.has_room(kept.len()) {
                        kept.insert(key, value);
                    }
                }
            }
            Value::Array(mappings) => {
                for mapping in mappings {
                    self.merge(kept, mapping);
                }
            }
            _ => {}
        }
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        self.pruner.budget.check().map_err(|problem| D::Error::custom(problem.message))?;
        if self.is_skipped() {
            from.deserialize_ignored_any(self)
        } else if matches!(self.keep, Keep::Text) {
            self.pruner.read_text(from)
        } else if matches!(self.keep, Keep::Verbatim) && self.pruner.is_verbatim {
            Option::<String>::deserialize(from).map(Into::into)
        } else {
            from.deserialize_any(self)
        }
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Value, E> {
        self.scalar(value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Value, E> {
        self.scalar(value)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Value, E> {
        self.scalar(value)
    }

    fn visit_i128<E: Error>(self, value: i128) -> Result<Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u128<E: Error>(self, value: u128) -> Result<Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Value, E> {
        self.scalar(value)
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Value, E> {
        if !self.is_skipped() {
            self.spend::<E>(value.len())?;
        }
        self.scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut kept = Vec::new();
        loop {
            let target = self.targets.and_then(|_| self.target(&kept.len().to_string()));
            let mut child = Node::new(self.pruner, self.keep.item(), target);
            if self.is_merged {
                child = Self { is_merged: false, ..self };
            }
            let Some(item) = items.next_element_seed(child)? else { break };
            // An item that is passed over still holds its place, so that a target keeps its index.
            if child.is_skipped() && self.targets.is_none() {
                continue;
            }
            if !self.has_room(kept.len()) {
                while items.next_element_seed(self.skipped())?.is_some() {}
                break;
            }
            self.spend_on_child::<A::Error>(kept.len(), 0)?;
            kept.push(item);
        }
        Ok(kept.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        if self.is_skipped() {
            while fields.next_entry_seed(self, self)?.is_some() {}
            return Ok(Value::Null);
        }
        let mut kept = Map::new();
        while let Some(key) = fields.next_key_seed(Node::new(self.pruner, Keep::Scalar, None))? {
            let key = match key {
                Value::String(key) => key,
                other => other.to_string(),
            };
            if key == MERGE_KEY && !matches!(self.keep, Keep::All) {
                let merged = fields.next_value_seed(Self { is_merged: true, ..self })?;
                self.merge(&mut kept, merged);
                continue;
            }
            let target = self.target(&key);
            let (spelling, keep) = self.keep.field(&key);
            let child = Node::new(self.pruner, keep, target);
            if child.is_skipped() || !self.has_room(kept.len()) {
                fields.next_value_seed(self.skipped())?;
                continue;
            }
            let key = if target.is_some() || spelling == key { key } else { spelling.to_owned() };
            self.spend_on_child::<A::Error>(kept.len(), BYTES_PER_KEY + key.len())?;
            kept.insert(key, fields.next_value_seed(child)?);
        }
        Ok(kept.into())
    }
}
