//! How text becomes terms.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use deunicode::deunicode_char;
use frostem::{Algorithm, Stemmer};
use heck::ToSnakeCase;
use smol_str::SmolStr;
use unicode_normalization::UnicodeNormalization;
use unicode_script::{Script, UnicodeScript};

const MAX_WORD_BYTES: usize = 64;
const MAX_STEMS_KEPT: usize = 100_000;
const MAX_QUERY_WORDS: usize = 32;
/// Words that frame a question or a sentence, and say nothing of what is wanted.
const STOP_WORDS: &str = "a about again also am an and any are as at be been being both but by can \
    could d did do does doing each for from give had has have having he her here him his how i if in \
    into is it its just know let like ll looking m me more most much my need of on only or other our \
    please re s she should so some someone something such t tell than that the their them then there \
    these they this those to too us ve very want was we were what when where which while who whom why \
    will with would you your";
const PREPOSITIONS: [&str; 7] = ["about", "at", "for", "from", "in", "into", "to"];

static IGNORED: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split_whitespace().collect());

/// The term that stands for a word. `None` for a stop word, or for one as long as a key or a digest.
fn stem(word: &str) -> Option<SmolStr> {
    if word.len() >= MAX_WORD_BYTES {
        return None;
    }
    let mut plain = String::with_capacity(word.len());
    for letter in word.chars().flat_map(char::to_lowercase) {
        let is_accented = !letter.is_ascii() && letter.script() == Script::Latin;
        match deunicode_char(letter).filter(|_| is_accented) {
            // The table has "@" for it, and Azerbaijani is typed with "a".
            Some(_) if letter == 'ə' => plain.push('a'),
            Some(ascii) => plain.push_str(&ascii.to_ascii_lowercase()),
            None => plain.push(letter),
        }
    }
    if IGNORED.contains(plain.as_str()) {
        return None;
    }
    Some(Stemmer::new(Algorithm::English).stem(&plain).into())
}

/// Stems each distinct word once, since stemming would be most of the time that indexing takes.
#[derive(Default)]
pub(super) struct Stems(HashMap<SmolStr, Option<SmolStr>>);

impl Stems {
    pub(super) fn of_all(&mut self, texts: impl IntoIterator<Item = String>) -> Vec<SmolStr> {
        let mut terms = Vec::new();
        for text in texts {
            for word in split(&text) {
                if self.0.len() == MAX_STEMS_KEPT {
                    self.0.clear();
                }
                terms.extend(self.0.entry(word.into()).or_insert_with(|| stem(word)).clone());
            }
        }
        terms
    }
}

/// Adds the parts of each camelCase word, so that `GitHub` is found as `github` and `sendMail` as
/// `mail`.
pub(super) fn searchable(text: &str) -> String {
    let text = composed(text);
    let mut all = text.to_string();
    for word in split(&text).filter(|word| is_camel_case(word)) {
        all.push(' ');
        all.push_str(&word.to_snake_case());
    }
    all
}

/// An identifier as separate words: `send mail` for `sendMail` or `send_mail`.
pub(crate) fn spelt_out(name: &str) -> String {
    composed(name).to_snake_case().replace('_', " ")
}

fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_separator).filter(|word| !word.is_empty())
}

fn is_separator(c: char) -> bool {
    !c.is_alphanumeric()
}

fn is_camel_case(word: &str) -> bool {
    word.chars().skip(1).any(char::is_uppercase) && word.contains(char::is_lowercase)
}

/// A combining accent would otherwise split its word in two.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfkc().collect() }
}

pub(super) struct Word {
    pub(super) written: String,
    pub(super) stem: SmolStr,
    /// Whether it is a number, or follows another word and a preposition, as an argument often does.
    pub(super) may_be_value: bool,
}

/// The distinct words of a query. Nothing in it is syntax.
pub(super) fn words(text: &str) -> Vec<Word> {
    let text = &composed(text);
    let mut words: Vec<Word> = Vec::new();
    let mut offset = 0;
    for piece in text.split_inclusive(is_separator) {
        let before = &text[..offset];
        offset += piece.len();
        let written = piece.trim_end_matches(is_separator);
        if written.is_empty() {
            continue;
        }
        let Some(stem) = stem(written) else { continue };
        if words.iter().any(|word| word.stem == stem) {
            continue;
        }
        let previous = before.split_whitespace().next_back();
        let may_be_value = written.starts_with(|c: char| c.is_ascii_digit())
            || (!words.is_empty() && previous.is_some_and(|it| PREPOSITIONS.contains(&it)));
        words.push(Word { written: written.into(), stem, may_be_value });
        if words.len() == MAX_QUERY_WORDS {
            break;
        }
    }
    words
}

/// Whether each of a query's words is in any of `texts`.
pub(super) fn find(words: &[Word], texts: impl IntoIterator<Item: AsRef<str>>) -> Vec<bool> {
    let mut is_found = vec![false; words.len()];
    for text in texts {
        for candidate in split(&searchable(text.as_ref())) {
            // Stemming takes most of the time, and leaves the start of a word as it is.
            let start = candidate.get(..2).unwrap_or(candidate);
            let starts_alike = |word: &Word| {
                word.stem.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start))
            };
            if (!candidate.is_ascii() || words.iter().any(starts_alike))
                && let Some(stem) = stem(candidate)
                && let Some(position) = words.iter().position(|word| word.stem == stem)
            {
                is_found[position] = true;
            }
        }
    }
    is_found
}

#[cfg(test)]
mod tests {
    use super::words;

    fn stems(text: &str) -> Vec<String> {
        words(text).into_iter().map(|word| word.stem.to_string()).collect()
    }

    #[test]
    fn case_endings_and_latin_accents_make_no_difference() {
        let same = [
            ("Converting INVOICES", "convert invoice"),
            ("Résumé, re\u{301}sume\u{301}", "resume"),
            ("Łódź Straße Søren Azərbaycan", "lodz strasse soren azarbaycan"),
            ("ПОГОДА", "погода"),
        ];
        for (written, plain) in same {
            assert_eq!(stems(written), stems(plain));
        }
    }

    #[test]
    fn other_scripts_are_not_transliterated() {
        assert_eq!(stems("天気 погода"), ["天気", "погода"]);
    }

    #[test]
    fn stop_words_and_digests_are_left_out() {
        assert_eq!(stems(&format!("Please, who has -- the {} map?", "f".repeat(64))), ["map"]);
    }
}
