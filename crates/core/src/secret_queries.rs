//! Recognising a secret query string in what a server sends back.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use url::{Position, Url, form_urlencoded};

use crate::{Agent, Answer, Finding, Listing, Problem};

const HIDDEN: &str = "[hidden]";
/// This much of a value counts as an echo of it.
const FRAGMENT_LENGTH: usize = 8;
const SHORTEST_VALUE: usize = 4;
/// Shorter words, such as `json` or `true`, count only after their parameter's name.
const SHORTEST_WORD: usize = 6;
/// In a path, this many letters and digits in a row are taken for a key if any is a digit.
const SHORTEST_PATH_KEY: usize = 12;
/// Parts of the names of parameters that hold a secret even if their value is a plain word.
const KEY_NAMES: [&str; 8] = ["auth", "code", "cred", "key", "pass", "secret", "sig", "token"];
/// A larger answer is taken to echo the secret, so that no thread is held up by the search.
const MAX_BYTES_SEARCHED: usize = 256 << 10;
/// Text may be escaped several times over, as when a URL is passed in another URL.
const MAX_ESCAPES: usize = 4;
/// How each kind of escape begins, its radix, and the most digits that it has.
const ESCAPES: [(&str, u32, usize); 5] =
    [("%", 16, 2), ("\\u", 16, 4), ("\\x", 16, 2), ("&#x", 16, 6), ("&#", 10, 7)];

/// The query strings of URLs that a caller or an operator gave, which may hold keys.
///
/// It finds a value or a part of one, in any case, escaped as in URLs, JSON or HTML, or encoded in
/// base64 or hex.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SecretQueries {
    /// Normalised, and by their length.
    fragments: BTreeMap<usize, HashSet<Vec<u8>>>,
    /// The normalised values that an agent may be called by, as in `?agent=billing`.
    words: Vec<String>,
    /// As they are written. They are hidden in messages, and make no answer private.
    path_keys: Vec<String>,
}

impl SecretQueries {
    /// Adds the query string of `url`, if it has one.
    pub fn add(&mut self, url: &Url) {
        let Some(query) = url.query() else { return };
        let public = normalised(url[..Position::AfterPath].as_bytes());
        let mut add = |text: &[u8]| {
            let length = text.len().min(FRAGMENT_LENGTH);
            if length < SHORTEST_VALUE {
                return;
            }
            for fragment in text.windows(length) {
                if !public.windows(length).any(|it| it == fragment) {
                    self.fragments.entry(length).or_default().insert(fragment.to_vec());
                }
            }
        };
        for pair in query.split('&') {
            let written = pair.split_once('=').map_or(pair, |(_, value)| value);
            let value = normalised(written.as_bytes());
            let is_word = value.len() < SHORTEST_WORD && value.iter().all(u8::is_ascii_alphabetic);
            if is_word || value.len() < SHORTEST_VALUE {
                let pair = normalised(pair.as_bytes());
                add(&pair[pair.len().saturating_sub(FRAGMENT_LENGTH)..]);
                continue;
            }
            add(&value);
            if is_plain_word(pair) {
                self.words.push(String::from_utf8_lossy(&value).into_owned());
            }
            for encoded in encodings(written) {
                add(&normalised(encoded.as_bytes()));
            }
        }
    }

    /// Adds whatever looks like a key in the path of `url`, where some hosted MCP servers have it.
    pub fn add_path_keys(&mut self, url: &Url) {
        self.path_keys.extend(key_like_runs(url.path()).map(String::from));
    }

    /// Makes `answer` private if it echoes a secret. Its endpoints stay whole, so that they still work.
    pub fn protect(self, answer: &mut Answer) {
        if self.fragments.is_empty() {
            return;
        }
        answer.is_private = answer.is_private || self.are_in_answer(answer);
        for item in &mut answer.items {
            // A name is shown in logs and problems.
            for agent in item.finding.served_mut().into_iter().flat_map(|(agents, _)| agents) {
                if self.are_in_name(&agent.name) {
                    agent.name = self.redact(&agent.name).into();
                }
            }
        }
        answer.secrets = self;
    }

    /// `text` without the words that echo a secret. Of a URL, the origin is kept.
    pub fn redact(&self, text: &str) -> String {
        if !self.are_in_message(text) {
            return text.to_owned();
        }
        let words: Vec<_> = text.split(' ').map(|word| self.redact_word(word)).collect();
        let redacted = words.join(" ");
        if self.are_in(redacted.as_bytes()) { HIDDEN.to_owned() } else { redacted }
    }

    /// Takes any secret out of the message of `problem`.
    pub fn redact_problem(&self, problem: &mut Problem) {
        problem.message = self.redact(&problem.message);
    }

    fn redact_word(&self, word: &str) -> String {
        if !self.are_in_message(word) {
            return word.to_owned();
        }
        let colon = if word.ends_with(':') { ":" } else { "" };
        match Url::parse(word).map(|url| url.origin().ascii_serialization()) {
            Ok(origin) if origin != "null" && !self.are_in(origin.as_bytes()) => {
                format!("{origin}/{HIDDEN}{colon}")
            }
            _ => format!("{HIDDEN}{colon}"),
        }
    }

    fn are_in_message(&self, text: &str) -> bool {
        self.path_keys.iter().any(|key| text.contains(key)) || self.are_in(text.as_bytes())
    }

    fn are_in_answer(&self, answer: &Answer) -> bool {
        let mut budget = MAX_BYTES_SEARCHED;
        let mut may_echo = |bytes: &[u8]| {
            budget = budget.saturating_sub(bytes.len());
            budget == 0 || self.are_in(bytes)
        };
        let mut problems: Vec<_> = answer.notes.iter().chain(&answer.not_found).collect();
        if let Listing::Failed(problem) = &answer.listing {
            problems.push(problem);
        }
        let mut searched = HashSet::new();
        for item in &answer.items {
            let (problem, agents) = parts_of(&item.finding);
            problems.extend(item.notes.iter().chain(&item.not_found).chain(problem));
            if may_echo(item.key.as_bytes()) {
                return true;
            }
            for agent in agents {
                let document = agent.document.as_ref().filter(|it| searched.insert(it.sha256));
                let body = document.and_then(|it| it.body.as_deref());
                let etag = document.and_then(|it| it.etag.as_deref()).map(str::as_bytes);
                if body.into_iter().chain(etag).any(&mut may_echo)
                    || may_echo(format!("{agent:?}").as_bytes())
                {
                    return true;
                }
            }
        }
        problems.iter().any(|problem| may_echo(problem.message.as_bytes()))
    }

    /// Queries and skills go by an agent's name, so a word that selects the agent is left in it.
    fn are_in_name(&self, name: &str) -> bool {
        let mut rest = String::from_utf8_lossy(&normalised(name.as_bytes())).into_owned();
        for word in &self.words {
            rest = rest.replace(word, "");
        }
        self.are_in(rest.as_bytes())
    }

    fn are_in(&self, bytes: &[u8]) -> bool {
        if self.fragments.is_empty() {
            return false;
        }
        let text = normalised(bytes);
        let mut fragments = self.fragments.iter();
        fragments.any(|(length, all)| text.windows(*length).any(|window| all.contains(window)))
    }
}

impl fmt::Debug for SecretQueries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretQueries").finish_non_exhaustive()
    }
}

pub(crate) fn key_like_runs(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|c: char| !c.is_ascii_alphanumeric());
    runs.filter(|run| run.len() >= SHORTEST_PATH_KEY && run.contains(|c: char| c.is_ascii_digit()))
}

pub(crate) fn is_key_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    KEY_NAMES.iter().any(|part| name.contains(part))
}

/// Whether a parameter has a value in lower-case words, and a name that does not suggest a key.
pub(crate) fn is_plain_word(pair: &str) -> bool {
    let Some((name, value)) = pair.split_once('=') else { return false };
    value.bytes().all(|byte| byte.is_ascii_lowercase() || matches!(byte, b'-' | b'_'))
        && !is_key_name(name)
}

fn parts_of(finding: &Finding) -> (Option<&Problem>, &[Agent]) {
    match finding {
        Finding::Found(agents, _) => (None, agents),
        Finding::Absent(_) => (None, &[]),
        Finding::Failed { problem, partial: None } => (Some(problem), &[]),
        Finding::Failed { problem, partial: Some((agents, _)) }
        | Finding::Refused { problem, claimed: agents, .. } => (Some(problem), agents),
    }
}

/// A value in hex, and in base64 at each of the three offsets that it can have in a longer text.
fn encodings(written: &str) -> Vec<String> {
    let pair = format!("={written}");
    let decoded = form_urlencoded::parse(pair.as_bytes()).map(|(_, value)| value.into_owned());
    let mut encodings = Vec::new();
    for value in decoded.chain([written.to_owned()]) {
        encodings.push(hex::encode(&value));
        for offset in 0..3 {
            let rest = value.as_bytes().get(offset..).unwrap_or_default();
            let mut encoded = STANDARD_NO_PAD.encode(rest);
            // The last character may share its bits with whatever follows the value.
            encoded.truncate(rest.len() * 4 / 3);
            encodings.extend((encoded.len() >= SHORTEST_WORD).then_some(encoded));
        }
    }
    encodings
}

/// The letters and digits of `bytes`, unescaped and in lower case. That also covers UTF-16.
pub(crate) fn normalised(bytes: &[u8]) -> Vec<u8> {
    let mut text = String::from_utf8_lossy(bytes).replace('\0', "").into_bytes();
    for _ in 0..MAX_ESCAPES {
        let plainer = unescaped(&text);
        if plainer == text {
            break;
        }
        text = plainer;
    }
    text.retain(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    text.make_ascii_lowercase();
    text
}

fn unescaped(mut rest: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(rest.len());
    while let Some((&first, after)) = rest.split_first() {
        let escape = if matches!(first, b'%' | b'\\' | b'&') { escape_at(rest) } else { None };
        match escape {
            Some((code, after)) if first == b'%' => {
                plain.extend(u8::try_from(code).ok());
                rest = after;
            }
            Some((code, after)) => {
                plain.extend(char::from_u32(code).map(String::from).unwrap_or_default().bytes());
                rest = after;
            }
            None => {
                plain.push(first);
                rest = after;
            }
        }
    }
    plain
}

/// The number in the escape that `text` begins with, and what follows it.
fn escape_at(text: &[u8]) -> Option<(u32, &[u8])> {
    ESCAPES.into_iter().find_map(|(prefix, radix, most)| {
        let rest = text.strip_prefix(prefix.as_bytes())?;
        let length =
            rest.iter().take(most).take_while(|it| char::from(**it).is_digit(radix)).count();
        let (digits, after) = rest.split_at(length);
        Some((u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()?, after))
    })
}
