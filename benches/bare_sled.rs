//! A program that only opens a store's sled and gets one key: the floor for `locus resolve`.

use std::path::Path;

use anyhow::{Result, ensure};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--get", store, key] => {
            ensure!(open(store)?.get(hex::decode(key)?)?.is_some(), "no such key")
        }
        ["--keys", store] => {
            for key in open(store)?.scan_prefix("s").keys() {
                println!("{}", hex::encode(key?));
            }
        }
        _ => eprintln!("Run the benchmarks with benches/run.py."),
    }
    Ok(())
}

/// With the settings that the store itself uses.
fn open(store: &str) -> sled::Result<sled::Db> {
    let config = sled::Config::new().path(Path::new(store).join("sled"));
    config.cache_capacity(16 << 20).flush_every_ms(None).open()
}
