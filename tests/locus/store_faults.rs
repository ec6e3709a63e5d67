//! A store that cannot be used gives a warning, and discovery still answers.

use std::fs::{self, File};
use std::path::Path;

use agent_locus::store::{Batch, Bytes, Kind, Region, SledStore, Store as _, StoreError, Write};
use agent_locus::{Clock as _, Error, Locus, ProblemKind, Tier, Timestamp};

use crate::world::*;

async fn stored_shop() -> World {
    let world = World::with_shop().await;
    let locus = world.process();
    locus.resolve(&invoicing()).await.unwrap();
    locus.shutdown().await.unwrap();
    world
}

/// Returns the problem that the store gave.
pub(crate) async fn answers_with_a_warning(locus: &Locus) -> String {
    let mut events = locus.events();
    let found = locus.discover(&query(SHOP)).await.unwrap();
    assert_eq!(
        (names(&found), problems(&found)),
        (vec!["billing", "search"], vec![("locus", ProblemKind::Store)])
    );
    assert!(changes(&mut events).contains(&"store-trouble") && locus.stats().store.errors > 0);
    locus.resolve(&invoicing()).await.unwrap();
    assert!(locus.hot(&invoicing()).is_some());
    found.problems[0].message.clone()
}

#[tokio::test]
async fn an_unwritable_store_loses_nothing_and_catches_up_once_it_can() {
    let world = World::with_shop().await;
    fs::write(world.store(), "a file where the folder should be").unwrap();
    let locus = world.process();
    assert!(answers_with_a_warning(&locus).await.contains("cannot be used"));
    assert!(matches!(locus.shutdown().await, Err(Error::Store(StoreError::Unavailable(_)))));
    assert!(locus.skills().forget(query("other.test").target()).await.is_err());

    fs::remove_file(world.store()).unwrap();
    locus.shutdown().await.unwrap();
    assert_eq!(locus.stats().store.trouble, None);
    assert_eq!(world.process().resolve(&invoicing()).await.unwrap().tier(), Tier::Hot);
}

#[tokio::test]
async fn a_truncated_store_is_moved_aside_and_a_new_one_begun() {
    for tenths_kept in [0, 1, 5, 9] {
        let world = stored_shop().await;
        let file = File::options().write(true).open(world.store().join("sled/db")).unwrap();
        file.set_len(file.metadata().unwrap().len() * tenths_kept / 10).unwrap();

        let locus = world.process();
        assert!(answers_with_a_warning(&locus).await.contains("has been cut"));
        assert!(world.store().join("damaged/db").exists());
        assert_eq!(
            world.restart(locus).await.resolve(&invoicing()).await.unwrap().tier(),
            Tier::Hot
        );
    }
}

#[tokio::test]
async fn flipped_bytes_never_give_a_wrong_answer() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..12 {
        let world = stored_shop().await;
        let files = fs::read_dir(world.store())
            .unwrap()
            .chain(fs::read_dir(world.store().join("sled")).unwrap());
        for file in files
            .map(|file| file.unwrap().path())
            .filter(|file| file.is_file() && !file.ends_with("format"))
        {
            let mut bytes = fs::read(&file).unwrap();
            let used = bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
            for _ in (0..random.usize(..3)).filter(|_| used > 0) {
                bytes[random.usize(..used)] ^= 1 << random.u8(..8);
            }
            fs::write(file, bytes).unwrap();
        }

        let locus = world.process();
        assert_eq!(locus.resolve(&invoicing()).await.unwrap().url(), OLD);
        assert_eq!(world.restart(locus).await.resolve(&invoicing()).await.unwrap().url(), OLD);
    }
}

#[tokio::test]
async fn a_store_in_a_newer_format_is_left_alone() {
    let world = stored_shop().await;
    fs::write(world.store().join("format"), "2\n").unwrap();
    let before = fs::read(world.store().join("sled/db")).unwrap();

    let locus = world.process();
    assert!(answers_with_a_warning(&locus).await.contains("format 2"));
    assert!(locus.shutdown().await.is_err());
    assert_eq!(fs::read(world.store().join("sled/db")).unwrap(), before);
    assert!(!world.store().join("damaged").exists());
}

#[tokio::test]
async fn what_a_crash_leaves_while_sled_opens_is_not_damage() {
    let world = stored_shop().await;
    fs::write(world.store().join("sled/snap.FFFFFFFFFFFFFFFF.generating"), "").unwrap();
    assert_eq!(world.process().resolve(&invoicing()).await.unwrap().tier(), Tier::Hot);
}

fn bytes_in(folder: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata().unwrap() {
        file if file.is_file() => file.len(),
        _ => bytes_in(&entry.path()),
    };
    fs::read_dir(folder).unwrap().map(Result::unwrap).map(size).sum()
}

#[tokio::test]
async fn disk_that_sled_has_lost_track_of_is_given_back() {
    let world = stored_shop().await;
    // As sled leaves a replaced page behind when it is closed.
    File::create(world.store().join("sled/blobs/1")).unwrap().set_len(64 << 20).unwrap();

    let store = SledStore::new(world.store());
    let (key, value) = (Region::ALL.first_key(Kind::Note), Bytes::from(vec![7; 1 << 20]));
    let put = Write::Put { key, value: value.clone(), keep_until: Timestamp::MAX };
    let seen = store.changes(None).await.unwrap().generation;
    store.commit(Batch { seen, now: world.clock.now(), writes: vec![put] }).await.unwrap();
    store.release().await;

    assert!(bytes_in(&world.store()) < 16 << 20, "{}", bytes_in(&world.store()));
    assert_eq!(store.get(&[key]).await.unwrap(), [Some(value)]);
    assert_eq!(world.process().resolve(&invoicing()).await.unwrap().tier(), Tier::Hot);
}

#[tokio::test]
async fn a_crash_while_a_copy_is_swapped_in_loses_nothing() {
    // Where the whole store is, and where the remains of the other are.
    for (whole, remains) in
        [("sled", "sled.copy"), ("sled.copy", "sled.former"), ("sled", "sled.former")]
    {
        let world = stored_shop().await;
        fs::rename(world.store().join("sled"), world.store().join(whole)).unwrap();
        fs::create_dir(world.store().join(remains)).unwrap();

        assert_eq!(
            world.process().resolve(&invoicing()).await.unwrap().tier(),
            Tier::Hot,
            "{whole}"
        );
        assert!(!world.store().join("sled.former").exists());
    }
}
