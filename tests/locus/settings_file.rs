//! The settings file: its paths, the ways to write a value, and the places that its errors name.

use std::path::Path;

use agent_locus::{Builder, Error, Locus};
use tempfile::TempDir;

use crate::world::*;

fn read(folder: &Path, name: &str, text: &str) -> Result<Builder, Error> {
    std::fs::write(folder.join(name), text).unwrap();
    Locus::builder().config_file(folder.join(name))
}

#[cfg(feature = "search")]
#[test]
fn relative_paths_start_at_the_file_and_urls_stay_as_they_are() {
    let folder = TempDir::new().unwrap();
    let beside = |name| folder.path().join(name);
    let pem = include_str!("../fixtures/format-1/ca.pem");
    std::fs::write(beside("ca.pem"), pem).unwrap();
    let code = Locus::builder;
    for (text, expected) in [
        ("store = 'state'", code().store(beside("state"))),
        ("store = 'redis://127.0.0.1'", code().store("redis://127.0.0.1")),
        ("seed = 'skills.jsonl'", code().seed(beside("skills.jsonl"))),
        ("ca_file = 'ca.pem'", code().root_certificates(pem)),
        ("allow_list = 'approved.csv'", code().allow_list(beside("approved.csv"))),
        (
            "registries = ['list=approved.csv']",
            code().registry(agent_locus::ListLocation::File(beside("approved.csv")).into()),
        ),
    ] {
        let builder = read(folder.path(), "locus.toml", text).unwrap();
        assert_eq!(format!("{builder:?}"), format!("{expected:?}"));
    }
}

#[test]
fn toml_and_json_take_values_in_their_own_types_or_as_text() {
    let folder = TempDir::new().unwrap();
    let expected = Locus::builder().dnssec(true).strikes(5).hot_bytes(2 << 20).stale_limit(HOUR);
    let expected = expected.allow("10.0.0.0/8".parse().unwrap());
    for (name, text) in [
        (
            "a.toml",
            "dnssec = true\nstrikes = 5\nhot_bytes = 2_097_152\nstale_limit = '1h'\nallow = ['10.0.0.0/8']",
        ),
        (
            "a.json",
            r#"{"dnssec": "yes", "strikes": "5", "hot_bytes": "2 MiB", "stale_limit": "60 minutes",
                "allow": "10.0.0.0/8", "view": null}"#,
        ),
    ] {
        let builder = read(folder.path(), name, text).unwrap();
        assert_eq!(format!("{builder:?}"), format!("{expected:?}"));
    }
}

#[test]
fn an_error_names_the_file_the_setting_and_the_line() {
    let folder = TempDir::new().unwrap();
    let agents = "[[agents]]\nagent_id = 'a'\nagent_card = 'https://a.test'\n\
                  [[agents]]\nagent_id = 'b'\nagent_card = 'b.test'";
    for (name, text, expected) in [
        ("a.toml", "view = 'a'\nstrikes = 0", "strikes at line 2: it must be from 1"),
        ("a.json", "{\"view\": \"a\",\n\"strikes\": 0\n}", "strikes at line 2: it must be from 1"),
        ("a.json", "{ // ours\n\"view\": a/b,\n\"strikes\": 1}", "begins none, at line 2"),
        ("a.toml", "\nstale_limit = 24", "stale_limit at line 2: \"24\" is not a duration"),
        ("a.toml", "stale_if_error = '1h'\nstale_limit = '2h'", "stale_if_error at line 1: "),
        ("a.toml", "allow = [\n'a.test',\n'1/2/3',\n]", "allow at line 3: \"1/2/3\""),
        ("a.json", "{\"allow\": [\n\"a.test\",\n\"1/2/3\"\n]}", "allow at line 3: \"1/2/3\""),
        ("a.toml", "\n\nca_file = 'a.toml'", "ca_file at line 3: a root certificate"),
        ("a.toml", "\nseed = 'missing'", "seed at line 2: "),
        ("a.toml", "\nstore = 'redis:/:hunter2@cache.test'", "store at line 2: it looks like"),
        ("a.toml", "store = ''", "store at line 1: it must be the path of a folder"),
        ("a.toml", "store = '~/locus'", "store at line 1: `~` is not expanded"),
        ("a.toml", "\nstore = false", "expected a string for `store` at line 2"),
        ("a.toml", "\nretries = 1.5", "expected a whole number for `retries` at line 2"),
        ("a.toml", "\nca-file = 'ca.pem'", "unknown key `ca-file` (write `ca_file`) at line 2"),
        ("a.toml", "config = 'b.toml'", "`config` cannot be set here"),
        ("a.json", "{\"view\": \"a\",\n\"view\": \"b\"}", "duplicate field `view` at line 2"),
        ("a.toml", agents, "agents at line 4: agent \"b\""),
    ] {
        let error = read(folder.path(), name, text).and_then(Builder::build).unwrap_err();
        let message = error.to_string();
        assert!(message.contains(&format!("{name}: ")) && message.contains(expected), "{message}");
        assert!(!format!("{error:?}").contains("hunter2"), "{message}");
    }
}
