//! Every setting in every layer: the file, then variables, then arguments.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agent_locus::settings::{Form, Setting, Settings};
use agent_locus::{Builder, DnsServer, Locus};
use tempfile::TempDir;

/// A setting, two values for it, and the method that takes one of them.
type Sample = (&'static str, [&'static str; 2], fn(Builder, &str) -> Builder);

const ON_OFF: [&str; 2] = ["true", "false"];
const TIMES: [&str; 2] = ["20s", "30s"];
const SIZES: [&str; 2] = ["2MiB", "3MiB"];

const SAMPLES: &[Sample] = &[
    ("store", ["a", "b"], |builder, it| builder.store(it)),
    ("seed", ["a", "b"], |builder, it| builder.seed(it)),
    ("no_store", ON_OFF, |builder, it| if it == "true" { builder.no_store() } else { builder }),
    ("scope", ["a", "b"], |builder, it| builder.scope(it)),
    ("view", ["a", "b"], |builder, it| builder.view(it)),
    ("host_name", ["a", "b"], |builder, it| builder.host_name(it)),
    ("allow", ["a.test", "10.0.0.0/8"], |builder, it| builder.allow(it.parse().unwrap())),
    ("dns", ["127.0.0.2", "127.0.0.3"], |builder, it| {
        builder.dns(it.parse::<DnsServer>().unwrap())
    }),
    ("proxy", ["http://a.test:1", "http://b.test:1"], |builder, it| {
        builder.proxy(it.parse().unwrap())
    }),
    ("ca_file", ["0.pem", "1.pem"], |builder, it| builder.root_certificates(contents(it))),
    ("dnssec", ON_OFF, |builder, it| builder.dnssec(it == "true")),
    ("trust_anchor", ["0.ds", "1.ds"], |builder, it| builder.trust_anchor(contents(it))),
    ("negative_trust_anchors", ["a.test", "b.test"], |builder, it| {
        builder.negative_trust_anchor(it.parse().unwrap())
    }),
    ("trust_resolver", ON_OFF, |builder, it| builder.trust_resolver(it == "true")),
    ("aid_policy", ["strict", "default"], |builder, it| builder.aid_policy(it.parse().unwrap())),
    ("card_keys", ["0.jwks", "1.jwks"], |builder, it| builder.card_keys(contents(it))),
    ("registries", ["mcp=https://a.test/x,y", "ard=https://b.test"], |builder, it| {
        builder.registry(it.parse().unwrap())
    }),
    ("allow_list", ["a.csv", "b.csv"], |builder, it| builder.allow_list(PathBuf::from(it))),
    #[cfg(feature = "semantic")]
    ("model", ["0.model", "1.model"], |builder, it| builder.model(it)),
    #[cfg(feature = "semantic")]
    ("semantic", ON_OFF, |builder, it| builder.semantic(it == "true")),
    ("default_sources", ON_OFF, |builder, it| {
        if it == "true" { builder } else { builder.without_default_sources() }
    }),
    ("send_hints", ON_OFF, |builder, it| builder.send_hints(it == "true")),
    ("walk_budget", TIMES, |builder, it| builder.walk_budget(time(it))),
    ("stale_limit", TIMES, |builder, it| builder.stale_limit(time(it))),
    ("stale_if_error", TIMES, |builder, it| builder.stale_if_error(time(it))),
    ("strikes", ["1", "9"], |builder, it| builder.strikes(it.parse().unwrap())),
    ("ejection_time", TIMES, |builder, it| builder.ejection_time(time(it))),
    ("max_ejection_time", TIMES, |builder, it| builder.max_ejection_time(time(it))),
    ("retries", ["9", "0"], |builder, it| builder.retries(it.parse().unwrap())),
    ("warm_bytes", SIZES, |builder, it| builder.warm_bytes(size(it))),
    ("hot_bytes", SIZES, |builder, it| builder.hot_bytes(size(it))),
    ("store_bytes", SIZES, |builder, it| builder.store_bytes(size(it))),
    ("scope_bytes", SIZES, |builder, it| builder.scope_bytes(size(it))),
    ("max_scopes", ["1", "2"], |builder, it| builder.max_scopes(it.parse().unwrap())),
    ("https_port", ["1", "2"], |builder, it| builder.https_port(it.parse().unwrap())),
];

const ADD_TO_THE_FILE: [&str; 6] =
    ["allow", "ca_file", "trust_anchor", "negative_trust_anchors", "card_keys", "registries"];

fn contents(path: &str) -> Vec<u8> {
    std::fs::read(path).unwrap()
}

fn time(text: &str) -> Duration {
    Duration::from_secs(text.trim_end_matches('s').parse().unwrap())
}

fn size(text: &str) -> u64 {
    text.trim_end_matches("MiB").parse::<u64>().unwrap() << 20
}

/// A folder with two of each kind of certificate or key.
fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    let write =
        |name: String, text: String| std::fs::write(folder.path().join(name), text).unwrap();
    for n in 0..2 {
        std::fs::create_dir(folder.path().join(format!("{n}.model"))).unwrap();
        let pem = include_str!("../fixtures/format-1/ca.pem");
        write(format!("{n}.pem"), format!("{pem}{}", "\n".repeat(n)));
        write(format!("{n}.ds"), format!(". IN DS {n} 13 2 {}\n", "ab".repeat(32)));
        let key =
            format!(r#"{{"kty":"OKP","crv":"Ed25519","kid":"{n}","x":"{}"}}"#, "A".repeat(43));
        write(format!("{n}.jwks"), format!(r#"{{"keys":[{key}]}}"#));
    }
    folder
}

/// Keys and their values.
type Layer<'a> = &'a [(&'a str, &'a str)];

/// Applies the layers to a builder that has a store already, as the command's does.
fn layered(folder: &Path, file: &str, variables: Layer, arguments: Layer) -> Builder {
    let config = folder.join("locus.toml");
    std::fs::write(&config, file).unwrap();
    let mut environment = vec![("LOCUS_CONFIG", OsString::from(config))];
    for (key, value) in variables {
        let name = Setting::named(key).unwrap().variable;
        let value = if name.ends_with("_MS") {
            time(value).as_millis().to_string()
        } else {
            value.trim_end_matches("MiB").into()
        };
        environment.push((name, value.into()));
    }
    let mut settings = Settings::default();
    for (key, value) in arguments {
        settings.set(Setting::named(key).unwrap(), key, vec![value.into()]);
    }
    let lookup = |name: &str| environment.iter().find(|it| it.0 == name).map(|it| it.1.clone());
    start().settings(settings.over_environment(lookup).unwrap()).unwrap()
}

fn start() -> Builder {
    Locus::builder().store("default")
}

#[track_caller]
fn assert_same(actual: Builder, expected: Builder, case: &str) {
    assert_eq!(format!("{actual:?}"), format!("{expected:?}"), "{case}");
}

#[test]
fn every_setting_has_a_sample() {
    let sampled = SAMPLES.iter().map(|sample| sample.0);
    let is_built = |key: &&str| cfg!(feature = "semantic") || !matches!(*key, "model" | "semantic");
    let keys = Setting::ALL.iter().map(|it| it.key).filter(is_built);
    assert!(["config"].into_iter().chain(sampled).eq(keys));
}

#[test]
fn each_layer_outranks_the_ones_beneath_it() {
    let folder = folder();
    let folder = folder.path();
    for &(key, values, method) in SAMPLES {
        let is_path = matches!(Setting::named(key).unwrap().form, Form::Path(_));
        let [a, b] = values.map(|it| if is_path { folder.join(it) } else { it.into() });
        let [a, b] = [a.to_str().unwrap(), b.to_str().unwrap()];
        let only = |value| method(start(), value);
        assert_ne!(format!("{:?}", only(a)), format!("{:?}", only(b)), "{key}");

        // Both ways round, so that a switch is turned off as well as on.
        for (low, high) in [(a, b), (b, a)] {
            let file = format!("{key} = '{low}'");
            let [as_low, as_high] = [[(key, low)], [(key, high)]];
            assert_same(layered(folder, &file, &[], &[]), only(low), key);
            assert_same(layered(folder, "", &as_low, &[]), only(low), key);
            assert_same(layered(folder, "", &[], &as_low), only(low), key);
            assert_same(layered(folder, "", &as_low, &as_high), only(high), key);

            let by_variable = layered(folder, &file, &as_high, &[]);
            let by_argument = layered(folder, &file, &as_low, &as_high);
            if ADD_TO_THE_FILE.contains(&key) {
                assert_same(by_variable, method(only(high), low), key);
                assert_same(by_argument, method(only(low), high), key);
            } else {
                assert_same(by_variable, only(high), key);
                assert_same(by_argument, only(high), key);
            }
        }
    }
}

#[test]
fn a_higher_layer_turns_the_proxy_off() {
    let folder = TempDir::new().unwrap();
    let direct = layered(folder.path(), "proxy = 'http://a.test:1'", &[("proxy", "none")], &[]);
    assert_same(direct, start(), "proxy");
}

#[test]
fn a_store_a_seed_and_no_store_are_one_choice() {
    let folder = TempDir::new().unwrap();
    let cases: [(&str, Layer, Layer, Builder); 6] = [
        ("no_store = true", &[("store", "b")], &[], start().store("b")),
        ("seed = 'a'", &[], &[("store", "c")], start().store("c")),
        ("store = 'a'", &[("no_store", "1")], &[], start().no_store()),
        ("", &[("no_store", "1")], &[("seed", "c")], start().seed("c")),
        ("", &[("store", "b"), ("no_store", "1")], &[("no_store", "0")], start().store("b")),
        ("", &[("seed", "a"), ("store", "b")], &[], start().seed("a")),
    ];
    for (file, variables, arguments, expected) in cases {
        let case = format!("{file:?} {variables:?} {arguments:?}");
        assert_same(layered(folder.path(), file, variables, arguments), expected, &case);
    }
}

/// The digests are those that version 0.1 stored skills under, given the same settings.
#[test]
fn layers_give_the_views_that_are_in_peoples_stores() {
    let folder = folder();
    let file = "
        allow = ['*.corp.test']
        dns = ['127.0.0.1:45353']
        ca_file = '0.pem'
        trust_anchor = '0.ds'
        card_keys = '0.jwks'
        view = 'inside'
        dnssec = true
        trust_resolver = true
        aid_policy = 'balanced'
        credentials = [{ prefix = 'https://partner.test', bearer = 'token', store = true }]
    ";
    let [pem, ds, jwks] = ["1.pem", "1.ds", "1.jwks"].map(|name| folder.path().join(name));
    let more = [
        ("allow", "http://127.0.0.1:45354"),
        ("https_port", "45354"),
        ("ca_file", pem.to_str().unwrap()),
        ("trust_anchor", ds.to_str().unwrap()),
        ("card_keys", jwks.to_str().unwrap()),
    ];
    for (builder, digest) in [
        (layered(folder.path(), file, &more, &[]), "931aa2ad456f3152fd4142be42408ca5"),
        (layered(folder.path(), file, &[], &more), "041e6d92ddcafa7f64b913cc0b5305bc"),
    ] {
        assert_eq!(builder.no_store().build().unwrap().view().settings.to_string(), digest);
    }
}
