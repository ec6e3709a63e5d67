//! How text becomes terms.

use std::borrow::Cow;
use std::sync::LazyLock;

use heck::ToSnakeCase;
use tantivy::tokenizer::{AsciiFoldingFilter, Language, LowerCaser, RemoveLongFilter};
use tantivy::tokenizer::{SimpleTokenizer, Stemmer, StopWordFilter, TextAnalyzer};
use unicode_normalization::UnicodeNormalization;

const MAX_WORD_BYTES: usize = 64;
const MAX_QUERY_WORDS: usize = 32;
/// Words that frame a question or a sentence, and say nothing of what is wanted.
const STOP_WORDS: &str = "a about again also am an and any are as at be been being both but by can \
    could d did do does doing each for from give had has have having he her here him his how i if in \
    into is it its just know let like ll looking m me more most much my need of on only or other our \
    please re s she should so some someone something such t tell than that the their them then there \
    these they this those to too us ve very want was we were what when where which while who whom why \
    will with would you your";
const PREPOSITIONS: [&str; 7] = ["about", "at", "for", "from", "in", "into", "to"];

pub(super) static ANALYZER: LazyLock<TextAnalyzer> = LazyLock::new(|| {
    TextAnalyzer::builder(SimpleTokenizer::default())
        .filter(RemoveLongFilter::limit(MAX_WORD_BYTES))
        .filter(LowerCaser)
        .filter(AsciiFoldingFilter)
        .filter(StopWordFilter::remove(STOP_WORDS.split_whitespace().map(Into::into)))
        .filter(Stemmer::new(Language::English))
        .build()
});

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
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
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
    pub(super) stem: String,
    /// Whether it is a number, or follows another word and a preposition, as an argument often does.
    pub(super) may_be_value: bool,
}

/// The distinct words of a query. Nothing in it is syntax.
pub(super) fn words(text: &str) -> Vec<Word> {
    let text = &composed(text);
    let mut words: Vec<Word> = Vec::new();
    ANALYZER.clone().token_stream(text).process(&mut |token| {
        if words.len() < MAX_QUERY_WORDS && words.iter().all(|word| word.stem != token.text) {
            let written = text.get(token.offset_from..token.offset_to).unwrap_or_default();
            let before =
                text.get(..token.offset_from).and_then(|it| it.split_whitespace().next_back());
            let may_be_value = written.starts_with(|c: char| c.is_ascii_digit())
                || (!words.is_empty() && before.is_some_and(|it| PREPOSITIONS.contains(&it)));
            words.push(Word { written: written.into(), stem: token.text.clone(), may_be_value });
        }
    });
    words
}

/// Finds a query's words in other texts.
pub(super) struct WordFinder<'a> {
    words: &'a [Word],
    analyzer: TextAnalyzer,
}

impl<'a> WordFinder<'a> {
    pub(super) fn new(words: &'a [Word]) -> Self {
        Self { words, analyzer: ANALYZER.clone() }
    }

    /// Whether each word is in any of `texts`.
    pub(super) fn find(&mut self, texts: impl IntoIterator<Item: AsRef<str>>) -> Vec<bool> {
        let mut is_found = vec![false; self.words.len()];
        for text in texts {
            for candidate in split(&searchable(text.as_ref())) {
                // Stemming takes most of the time, and leaves the start of a word as it is.
                let start = candidate.get(..2).unwrap_or(candidate);
                let starts_alike = |word: &Word| {
                    word.stem.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start))
                };
                if !candidate.is_ascii() || self.words.iter().any(starts_alike) {
                    self.analyzer.token_stream(candidate).process(&mut |token| {
                        if let Some(at) = self.words.iter().position(|it| it.stem == token.text) {
                            is_found[at] = true;
                        }
                    });
                }
            }
        }
        is_found
    }
}
