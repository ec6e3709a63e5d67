//! A target's answers, health and skills as records: their keys, their bytes, and how they are read
//! and written.

use std::collections::HashMap;
use std::sync::Arc;

use agent_locus_core::store::{Key, Kind};
use agent_locus_core::{Digest, QueryExt as _, Timestamp, Tools};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Put, Record, RecordError, SerdeRecord, StoreClient, decode, encode};
use crate::View;
use crate::state::pins::infer_missing_claims;
use crate::state::skill::FORGOTTEN_AFTER;
use crate::state::{
    AnswerKey, CachedAnswer, CachedItem, Health, Load, Stored, StoredAnswer, StoredSkill,
    VerificationLevel, ViewConfig, Write,
};

/// The key of an answer of `view`, or with `item` that of one item of a large answer.
pub(crate) fn answer_record_key(
    config: &ViewConfig,
    view: &View,
    target: Digest,
    key: AnswerKey,
    item: Option<&str>,
) -> Key {
    let hint = key.hint.as_ref().map_or(&[][..], AsRef::as_ref);
    let mut name = vec![config.sources[key.source].id.as_str().as_bytes(), hint];
    if key.verification == VerificationLevel::Dnssec {
        name.push(b"dnssec");
    }
    if let Some(item) = item {
        name.extend([b"item", item.as_bytes()]);
    }
    view.key(Kind::Answer, target, &name)
}

/// The key that `write` goes to. Unless it deletes, also its record and the memory that this holds.
pub(crate) fn record_of(
    config: &ViewConfig,
    target: Digest,
    write: Write,
    now: Timestamp,
) -> (Key, Option<(Put, usize)>) {
    let view = &config.view;
    let of_answer = |key, item: Option<&str>, answer: Arc<CachedAnswer>| {
        let keep_until = answer.walked_at() + config.policy.stale_limits().retention();
        let bytes = answer.bytes();
        let put = Put { record: answer, keep_until };
        (answer_record_key(config, view, target, key, item), Some((put, bytes)))
    };
    match write {
        Write::Answer { key, answer } => of_answer(key, None, answer),
        Write::Item { key, item, answer } => of_answer(key, Some(&item), answer),
        Write::Health(health) => {
            let bytes = health.bytes();
            let put = Put { record: Arc::new(health), keep_until: now + FORGOTTEN_AFTER };
            (view.health_key(target), Some((put, bytes)))
        }
        Write::Skill(stored) => (stored.key(), Some(Put::of_skill(stored))),
        Write::RemoveSkill(key) => (view.skill_key(&key), None),
    }
}

impl Put {
    /// With the memory that it holds.
    pub(crate) fn of_skill(stored: StoredSkill) -> (Self, usize) {
        let keep_until = stored.used_at + FORGOTTEN_AFTER;
        let bytes = stored.skill.bytes();
        (Self { record: Arc::new(stored), keep_until }, bytes)
    }
}

/// The records that one read of the store asks for. The target's health comes last.
pub(crate) struct Read(Vec<(Key, Content)>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Answer(AnswerKey),
    Item(AnswerKey),
    Skill,
    Health,
}

impl Read {
    pub(crate) fn of(config: &ViewConfig, target: Digest, load: &Load) -> Self {
        let view = &config.view;
        let records = match load {
            Load::Answer(key) => return Self::of_answers(config, target, [*key]),
            Load::Items(key, items) => {
                let key_of = |item| answer_record_key(config, view, target, *key, Some(item));
                items.iter().map(|item| (key_of(item), Content::Item(*key))).collect()
            }
            Load::Skill { query, .. } => vec![(view.skill_key(query.key()), Content::Skill)],
        };
        Self::with_health(records, view, target)
    }

    pub(crate) fn of_answers(
        config: &ViewConfig,
        target: Digest,
        keys: impl IntoIterator<Item = AnswerKey>,
    ) -> Self {
        let view = &config.view;
        let record =
            |key| (answer_record_key(config, view, target, key, None), Content::Answer(key));
        Self::with_health(keys.into_iter().map(record).collect(), view, target)
    }

    fn with_health(mut records: Vec<(Key, Content)>, view: &View, target: Digest) -> Self {
        records.push((view.health_key(target), Content::Health));
        Self(records)
    }

    pub(crate) fn keys(&self) -> Vec<Key> {
        self.0.iter().map(|(key, _)| *key).collect()
    }

    /// Marks the answers in `stored` for whose records this process has a write waiting. The caller
    /// holds the target's lock, so that no write is added meanwhile.
    pub(crate) fn mark_superseded(
        &self,
        stored: &mut Stored,
        has_waiting_put: impl Fn(&Key) -> bool,
    ) {
        for stored in &mut stored.answers {
            let record = self.0.iter().find(|(_, content)| *content == Content::Answer(stored.key));
            stored.is_superseded = record.is_some_and(|(key, _)| has_waiting_put(key));
        }
    }

    /// Takes one of `records` for each key.
    pub(crate) fn decode(
        &self,
        store: &StoreClient,
        records: &mut impl Iterator<Item = Option<Bytes>>,
    ) -> Stored {
        let mut stored = Stored::default();
        for (_, content) in &self.0 {
            let bytes = records.next().flatten();
            match *content {
                Content::Health => stored.health = store.open(bytes),
                Content::Skill => stored.skill = store.open(bytes),
                Content::Answer(key) => {
                    let Some(answer) = store.open(bytes) else { continue };
                    stored.answers.push(StoredAnswer { key, answer, is_superseded: false });
                }
                Content::Item(key) => {
                    let Some(item) = store.open::<CachedAnswer>(bytes) else { continue };
                    match &mut stored.items {
                        Some((_, items)) => items.merge_items(&item, Timestamp::MAX),
                        None => stored.items = Some((key, item)),
                    }
                }
            }
        }
        stored
    }
}

impl SerdeRecord for Health {
    fn merged_with(&self, stored: Self, now: Timestamp) -> Self {
        Self::merged_with(self, stored, now)
    }
}

impl SerdeRecord for StoredSkill {
    fn merged_with(&self, stored: Self, now: Timestamp) -> Self {
        Self::merged_with(self, stored, now)
    }
}

/// Many agents can share one document, so bodies and tools are written once, beside the answer.
#[derive(Serialize, Deserialize)]
struct AnswerRecord {
    #[serde(rename = "entry")]
    answer: CachedAnswer,
    bodies: Vec<(Bytes, Bytes)>,
    /// Each list, with the positions in the answer of the agents that have it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tools: Vec<(Tools, Vec<usize>)>,
}

impl Record for CachedAnswer {
    fn to_bytes(&self) -> Result<Bytes, RecordError> {
        let mut answer = self.clone();
        if answer.items.iter().any(CachedItem::is_memory_only) {
            answer.edit_items(|item| {
                if item.is_memory_only() {
                    *item = CachedItem::unknown(item.key.clone(), item.listed);
                }
            });
        }
        let mut bodies = HashMap::new();
        for document in answer.items.iter().flat_map(CachedItem::documents) {
            let key = Bytes::copy_from_slice(&document.sha256);
            bodies.extend(document.body.clone().map(|body| (key, body)));
        }
        let mut tools = HashMap::new();
        for (position, agent) in answer.items.iter().flat_map(CachedItem::agents).enumerate() {
            if !agent.tools.is_empty() {
                let list = tools.entry(agent.tools.digest());
                list.or_insert_with(|| (agent.tools.clone(), Vec::new())).1.push(position);
            }
        }
        let bodies = bodies.into_iter().collect();
        encode(&AnswerRecord { answer, bodies, tools: tools.into_values().collect() })
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, RecordError> {
        let AnswerRecord { mut answer, bodies, tools } = decode(bytes)?;
        let bodies: HashMap<Bytes, Bytes> = bodies.into_iter().collect();
        let mut tools_at = HashMap::new();
        for (list, positions) in tools {
            tools_at.extend(positions.into_iter().map(|position| (position, list.clone())));
        }
        let mut position = 0;
        answer.retain_agents(|agent, _| {
            agent.tools = tools_at.remove(&position).unwrap_or_default();
            position += 1;
            if let Some(document) = &mut agent.document {
                document.body = bodies.get(&document.sha256[..]).cloned();
            }
            infer_missing_claims(agent);
            true
        });
        Ok(answer)
    }

    fn merged_with(&self, stored: Self, now: Timestamp) -> Self {
        self.merged_with(&stored, now)
    }
}
