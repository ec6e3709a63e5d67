//! The first answer from a large store. Each of these is meant for a fresh process.

use std::path::Path;
use std::time::Instant;

use agent_locus::Tier;
use agent_locus::store::Kind;
use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::statistics::millis_since;
use crate::synthetic;

const SKILLS: usize = 100_000;
const SAMPLES: usize = 20;

/// Fills the store, and picks skills for [`first_answer`] and keys for [`bare_sled`].
pub(crate) async fn fill(store: &Path) -> Result<Value> {
    let start = Instant::now();
    let locus = synthetic::builder().store(store).build()?;
    synthetic::learn(&locus, SKILLS).await?;
    locus.shutdown().await?;
    drop(locus);
    let millis = millis_since(start);

    let keys = open_sled(store)?.scan_prefix([Kind::Skill as u8]).keys();
    let keys = keys.collect::<Result<Vec<_>, _>>()?;
    ensure!(keys.len() == SKILLS, "the store holds {} of {SKILLS} skills", keys.len());
    let samples: Vec<_> = (0..SKILLS)
        .step_by(SKILLS / SAMPLES)
        .map(|skill| json!({ "skill": skill, "key": keys[skill].to_vec() }))
        .collect();
    Ok(json!({ "skills": SKILLS, "ms": millis, "samples": samples }))
}

pub(crate) async fn first_answer(store: &Path, skill: usize) -> Result<Value> {
    let query = synthetic::query(skill)?;
    let start = Instant::now();
    let locus = synthetic::builder().store(store).build()?;
    let tier = locus.resolve(&query).await?.tier();
    let millis = millis_since(start);
    locus.shutdown().await?;
    Ok(json!({ "ms": millis, "hot": tier == Tier::Hot }))
}

/// `key` is a JSON array of bytes.
pub(crate) fn bare_sled(store: &Path, key: &str) -> Result<Value> {
    let key: Vec<u8> = serde_json::from_str(key)?;
    let start = Instant::now();
    let database = open_sled(store)?;
    let record = database.get(key)?;
    let millis = millis_since(start);
    ensure!(record.is_some(), "the store has no such key");
    Ok(json!({ "ms": millis }))
}

/// With the settings that the store itself uses.
fn open_sled(store: &Path) -> sled::Result<sled::Db> {
    sled::Config::new()
        .path(store.join("sled"))
        .cache_capacity(16 << 20)
        .flush_every_ms(None)
        .open()
}
