//! A store of your own: an ordered map, plus a `Journal` that keeps the rules about invalidation.
//!
//! This one is in memory, and two handles share it. Over a database, `commit` would be one
//! transaction, and the journal, which is `Serialize`, one more row.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;

use agent_locus::store::{
    Batch, Bytes, Changes, Generation, Journal, Key, Store, StoreError, Write, async_trait,
};
use agent_locus::{Locus, Query, Tier, Timestamp};
use agent_locus_lab::Lab;
use tokio::sync::Mutex;

#[derive(Clone, Default)]
struct MapStore(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    /// Each with the time at which it becomes useless.
    records: BTreeMap<Key, (Bytes, Timestamp)>,
    journal: Journal,
}

#[async_trait]
impl Store for MapStore {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, StoreError> {
        let records = &self.0.lock().await.records;
        Ok(keys.iter().map(|key| records.get(key).map(|(value, _)| value.clone())).collect())
    }

    async fn scan(&self, from: Key, limit: usize) -> Result<Vec<(Key, Bytes)>, StoreError> {
        let records = &self.0.lock().await.records;
        Ok(records
            .range(from..)
            .take(limit)
            .map(|(key, (value, _))| (*key, value.clone()))
            .collect())
    }

    async fn commit(&self, mut batch: Batch) -> Result<Changes, StoreError> {
        let Contents { records, journal } = &mut *self.0.lock().await;
        // This drops the puts that another writer's invalidation has overtaken.
        let changes = journal.admit(&mut batch);
        for write in batch.writes {
            match write {
                Write::Put { key, value, keep_until } => {
                    _ = records.insert(key, (value, keep_until))
                }
                Write::Delete(key) => _ = records.remove(&key),
                Write::Erase(region) => records.retain(|key, _| !region.contains(key)),
                Write::Invalidate(_) => {}
            }
        }
        records.retain(|_, (_, keep_until)| *keep_until > batch.now);
        Ok(changes)
    }

    async fn changes(&self, seen: Option<Generation>) -> Result<Changes, StoreError> {
        Ok(self.0.lock().await.journal.changes(seen))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let lab = Lab::start().await?;
    lab.organisation("shop.test", 2)?;

    let store = MapStore::default();
    let start = || {
        Locus::builder()
            .store_with(store.clone())
            .dns(lab.dns_addr())
            .root_certificates(lab.ca_pem())
            .https_port(lab.https_port())
            .allow("127.0.0.1".parse()?)
            .build()
    };
    let (first, second) = (start()?, start()?);
    let query = Query::new("shop.test")?.capability("draft");

    // `maintain` does at once what would happen in the background within a second or two.
    first.resolve(&query).await?;
    first.maintain().await?;
    let skill = second.resolve(&query).await?;
    println!("one handle learned {}, and for the other it is {}", skill.url(), skill.tier());
    assert_eq!(skill.tier(), Tier::Hot);

    first.skills().forget(query.target()).await?;
    second.maintain().await?;
    assert!(second.hot(&query).is_none());
    println!("one forgot it, and the other heard through the journal");

    first.shutdown().await?;
    Ok(second.shutdown().await?)
}
