use agent_locus_core::Digest;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize};

use super::*;
use crate::store::{SerdeRecord, decode, encode};

const MAX_DEFERRED_BYTES: usize = 64 << 20;

/// A record in which the greater number wins a join.
#[derive(Serialize, Deserialize)]
struct Version(u32);

impl SerdeRecord for Version {
    fn merged_with(&self, stored: Self, _: Timestamp) -> Self {
        Self(self.0.max(stored.0))
    }
}

fn digest(byte: u8) -> Digest {
    [byte; Digest::LEN].into()
}

fn key(target: u8, name: u8) -> Key {
    Key { kind: Kind::Answer, scope: digest(0), target: digest(target), name: digest(name) }
}

fn region(target: u8) -> Region {
    Region { scope: None, target: Some(digest(target)) }
}

fn version(bytes: &Bytes) -> u32 {
    decode::<Version>(bytes).unwrap().0
}

/// A queue and the store behind it.
#[derive(Default)]
struct Harness {
    queue: WriteQueue,
    stored: BTreeMap<Key, Bytes>,
    invalidated: Vec<Region>,
    commits: usize,
}

impl Harness {
    fn put_sized(&mut self, key: Key, version: u32, bytes: usize, urgency: Urgency) -> bool {
        let put = Put { record: Arc::new(Version(version)), keep_until: Timestamp::MAX };
        self.queue.put(key, put, bytes, urgency)
    }

    fn put(&mut self, key: Key, version: u32, urgency: Urgency) {
        assert!(self.put_sized(key, version, 0, urgency));
    }

    fn read(&self, key: Key) -> Option<u32> {
        let stored = self.stored.get(&key).cloned();
        self.queue.overlay(&key).apply(stored, Timestamp::default()).as_ref().map(version)
    }

    fn stored(&self, key: Key) -> Option<u32> {
        self.stored.get(&key).map(version)
    }

    fn commit(&mut self, mut batch: WriteBatch, changes: &Changes) {
        for key in batch.keys_to_join() {
            if let Some(stored) = self.stored.get(&key) {
                batch.join(&key, stored, Timestamp::default());
            }
        }
        for write in batch.writes() {
            match write {
                Write::Put { key, .. } if changes.cover(&key) => {}
                Write::Put { key, value, .. } => _ = self.stored.insert(key, value),
                Write::Delete(key) => _ = self.stored.remove(&key),
                Write::Erase(region) => self.stored.retain(|key, _| !region.contains(key)),
                Write::Invalidate(region) => self.invalidated.push(region),
            }
        }
        self.queue.confirm(&batch, changes);
        self.commits += 1;
    }

    fn next_batch(&mut self) -> Option<WriteBatch> {
        let limit = self.queue.begin_pass(MAX_DEFERRED_BYTES);
        self.queue.next_batch(limit)
    }

    fn pass(&mut self) {
        let limit = self.queue.begin_pass(MAX_DEFERRED_BYTES);
        while let Some(batch) = self.queue.next_batch(limit) {
            self.commit(batch, &Changes::default());
        }
    }
}

#[test]
fn a_deferred_put_waits_while_others_are_written() {
    let mut harness = Harness::default();
    harness.put(key(1, 1), 1, Urgency::Deferred);
    harness.pass();
    assert_eq!(harness.commits, 0);

    harness.put(key(2, 1), 2, Urgency::Due);
    harness.pass();
    assert_eq!((harness.stored(key(1, 1)), harness.read(key(1, 1))), (None, Some(1)));

    harness.queue.release_deferred();
    harness.pass();
    assert_eq!((harness.stored(key(1, 1)), harness.queue.len()), (Some(1), 0));
}

#[test]
fn a_deferred_put_does_not_delay_the_due_one_that_it_replaces() {
    let mut harness = Harness::default();
    harness.put(key(1, 1), 1, Urgency::Due);
    harness.put(key(1, 1), 2, Urgency::Deferred);
    harness.pass();
    assert_eq!(harness.stored(key(1, 1)), Some(2));
}

#[test]
fn a_deferred_put_neither_hides_nor_overwrites_what_another_process_has_stored() {
    let mut harness = Harness::default();
    harness.put(key(1, 1), 1, Urgency::Deferred);
    harness.stored.insert(key(1, 1), encode(&Version(7)).unwrap());
    assert_eq!(harness.read(key(1, 1)), Some(7));
    harness.queue.release_deferred();
    harness.pass();
    assert_eq!(harness.stored(key(1, 1)), Some(7));
}

#[test]
fn a_deferred_put_is_not_joined_with_a_record_that_is_about_to_be_removed() {
    let removals: [fn(&mut WriteQueue); 2] =
        [|queue| queue.erase(region(1)), |queue| queue.delete(key(1, 1))];
    for remove in removals {
        let mut harness = Harness::default();
        harness.stored.insert(key(1, 1), encode(&Version(7)).unwrap());
        remove(&mut harness.queue);
        harness.put(key(1, 1), 1, Urgency::Deferred);
        assert_eq!(harness.read(key(1, 1)), Some(1));
        harness.queue.release_deferred();
        harness.pass();
        assert_eq!(harness.stored(key(1, 1)), Some(1));
    }
}

#[test]
fn deferred_notes_go_with_any_other_write() {
    let mut harness = Harness::default();
    let note = Key { kind: Kind::Note, ..key(0, 0) };
    harness.put(note, 1, Urgency::Deferred);
    harness.pass();
    assert_eq!(harness.commits, 0);
    harness.put(key(1, 1), 2, Urgency::Due);
    harness.pass();
    assert_eq!((harness.stored(note), harness.commits), (Some(1), 1));
}

#[test]
fn an_invalidation_goes_in_one_batch_with_all_of_its_region_however_large() {
    let mut harness = Harness::default();
    for name in 0..3 {
        harness.put_sized(key(1, name), 1, BATCH_BYTES, Urgency::Deferred);
    }
    harness.queue.invalidate(region(1));
    harness.pass();
    assert_eq!((harness.commits, harness.stored.len()), (1, 3));
    assert_eq!(harness.invalidated, [region(1)]);
}

#[test]
fn a_rejected_put_is_made_again_with_its_invalidation() {
    let mut harness = Harness::default();
    harness.put(key(1, 1), 1, Urgency::Deferred);
    harness.queue.invalidate(region(1));
    let batch = harness.next_batch().unwrap();
    harness.commit(batch, &Changes { invalidated: vec![region(1)], ..Changes::default() });
    assert_eq!(harness.stored(key(1, 1)), None);
    harness.pass();
    assert_eq!((harness.stored(key(1, 1)), harness.invalidated.len()), (Some(1), 2));
}

#[test]
fn a_key_that_is_written_all_the_time_does_not_prolong_a_pass() {
    let mut harness = Harness::default();
    harness.put(key(1, 1), 1, Urgency::Due);
    let limit = harness.queue.begin_pass(MAX_DEFERRED_BYTES);
    harness.put(key(1, 1), 2, Urgency::Due);
    let batch = harness.queue.next_batch(limit).unwrap();
    harness.put(key(1, 1), 3, Urgency::Due);
    harness.commit(batch, &Changes::default());
    assert!(harness.queue.next_batch(limit).is_none());
    assert_eq!((harness.stored(key(1, 1)), harness.read(key(1, 1))), (Some(2), Some(3)));
}

#[test]
fn a_blocked_region_reads_as_empty_and_takes_no_put() {
    let mut harness = Harness::default();
    harness.stored.insert(key(1, 1), encode(&Version(1)).unwrap());
    harness.put(key(1, 2), 2, Urgency::Deferred);
    harness.queue.block(&[region(1)]);
    harness.put(key(1, 3), 3, Urgency::Due);
    assert_eq!(harness.read(key(1, 1)), None);
    harness.queue.unblock(&[region(1)]);
    assert_eq!((harness.read(key(1, 1)), harness.queue.len()), (Some(1), 0));
}

#[test]
fn the_queue_is_bounded() {
    let mut harness = Harness::default();
    assert!(harness.put_sized(key(1, 1), 1, MAX_BYTES, Urgency::Deferred));
    assert!(!harness.put_sized(key(1, 2), 1, 1, Urgency::Due));
    assert!(harness.put_sized(key(1, 1), 2, MAX_DEFERRED_BYTES, Urgency::Deferred));
    harness.pass();
    assert_eq!((harness.stored(key(1, 1)), harness.queue.bytes), (Some(2), 0));
}

#[derive(Clone, Debug)]
enum Step {
    Put(Key, Urgency),
    Delete(Key),
    Erase(Region),
    Invalidate(Region),
    Release,
    /// Makes a batch, or commits the one in flight while another process invalidates these regions.
    Write(Vec<Region>),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let keys = || (0..3u8, 0..2u8).prop_map(|(target, name)| key(target, name));
    let regions = || prop_oneof![4 => (0..3u8).prop_map(region), 1 => Just(Region::ALL)];
    let step = prop_oneof![
        3 => keys().prop_map(|key| Step::Put(key, Urgency::Due)),
        3 => keys().prop_map(|key| Step::Put(key, Urgency::Deferred)),
        1 => keys().prop_map(Step::Delete),
        1 => regions().prop_map(Step::Erase),
        1 => regions().prop_map(Step::Invalidate),
        1 => Just(Step::Release),
        5 => prop::collection::vec(regions(), 0..2).prop_map(Step::Write),
    ];
    prop::collection::vec(step, 0..60)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn readers_see_every_write_at_once_and_the_store_sees_it_in_the_end(steps in steps()) {
        let mut harness = Harness::default();
        let mut expected = BTreeMap::new();
        let mut in_flight = None;
        let mut announced = Vec::new();
        for (number, step) in (0..).zip(steps) {
            match step {
                Step::Put(key, urgency) => {
                    harness.put_sized(key, number, BATCH_BYTES / 2, urgency);
                    expected.insert(key, number);
                }
                Step::Delete(key) => {
                    harness.queue.delete(key);
                    expected.remove(&key);
                }
                Step::Erase(region) => {
                    harness.queue.erase(region);
                    expected.retain(|key, _| !region.contains(key));
                }
                Step::Invalidate(region) => {
                    harness.queue.invalidate(region);
                    harness.invalidated.retain(|earlier| *earlier != region);
                    announced.push(region);
                }
                Step::Release => harness.queue.release_deferred(),
                Step::Write(invalidated) => match in_flight.take() {
                    Some(batch) => harness.commit(batch, &Changes { invalidated, ..Changes::default() }),
                    None => in_flight = harness.next_batch(),
                },
            }
            for index in 0..6 {
                let key = key(index / 2, index % 2);
                prop_assert_eq!(harness.read(key), expected.get(&key).copied());
            }
        }
        harness.queue.release_deferred();
        harness.pass();
        let stored: BTreeMap<_, _> = harness.stored.iter().map(|(key, bytes)| (*key, version(bytes))).collect();
        prop_assert_eq!(stored, expected);
        prop_assert!(announced.iter().all(|region| harness.invalidated.contains(region)));
        prop_assert_eq!((harness.queue.len(), harness.queue.due.len(), harness.queue.bytes), (0, 0, 0));
    }
}
