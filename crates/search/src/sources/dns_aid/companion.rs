//! The TXT records beside an agent's SVCB records.

use smol_str::SmolStr;

use super::params::PRIVATE_KEYS;
use crate::dns::Txt;
use crate::sources::distinct;
use crate::sources::profile::Profile;

#[derive(Default)]
pub(super) struct Companion {
    pub(super) profile: Profile,
    /// Private SVCB keys, put here by publishers whose DNS provider rejects them.
    pub(super) demoted: Vec<(u16, Vec<u8>)>,
}

impl Companion {
    /// Each string stands alone, whether it has a record to itself or not.
    pub(super) fn read(records: &[Txt]) -> Self {
        let strings = records.iter().flat_map(|record| &record.0);
        let pairs: Vec<_> = strings.filter_map(|string| pair(string)).collect();
        let values = |wanted: &'static str| {
            let given = pairs.iter().filter(move |(key, _)| *key == wanted);
            given.filter_map(|(_, value)| str::from_utf8(value).ok())
        };
        let first = |key| values(key).find_map(word);
        let all = |key| distinct(values(key).flat_map(|list| list.split(',')).filter_map(word));

        let demoted = pairs.iter().filter_map(|(key, value)| {
            let number = key.strip_prefix("dnsaid_key")?.parse().ok()?;
            PRIVATE_KEYS.contains(&number).then(|| (number, value.to_vec()))
        });
        let profile = Profile {
            capabilities: all("capabilities"),
            tags: all("use_cases"),
            description: first("description"),
            version: first("version"),
            category: first("category"),
            ..Profile::default()
        };
        Self { profile, demoted: demoted.collect() }
    }
}

fn pair(string: &[u8]) -> Option<(&str, &[u8])> {
    let (key, rest) = string.split_at(string.iter().position(|&byte| byte == b'=')?);
    Some((str::from_utf8(key).ok()?, rest.get(1..)?))
}

fn word(text: &str) -> Option<SmolStr> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(Into::into)
}
