//! Recognising a whole key from one URL in another.

use percent_encoding::percent_decode_str;
use url::{Origin, Url};

use crate::secret_queries::{is_key_name, is_plain_word, path_keys};

/// A shorter value could be in anyone's URL, unless its parameter's name suggests a key.
const SHORTEST_VALUE: usize = 12;
const SHORTEST_NAMED_VALUE: usize = 8;

/// What may be keys in some URLs.
///
/// Unlike [`SecretQueries`](crate::SecretQueries) it finds only whole ones. So it can be put to a
/// caller's own text without telling that caller that a part of a guess is right.
#[derive(Default)]
pub struct UrlKeys {
    /// Those that are keys in any URL.
    values: Vec<String>,
    /// Each `name=value`, which may be a key only at its own origin.
    parameters: Vec<(Origin, String)>,
}

impl UrlKeys {
    /// The keys in the path and the query string of `url`.
    pub fn of(url: &Url) -> Self {
        let mut keys = Self::default();
        keys.add(url);
        keys
    }

    /// Adds the keys in the path and the query string of `url`.
    pub fn add(&mut self, url: &Url) {
        self.values.extend(path_keys(url).map(String::from));
        for parameter in parameters(url) {
            let (name, value) = parameter.split_once('=').unwrap_or(("", parameter));
            // Such as Azure's `api-version`, which all of a platform's URLs have.
            if name.to_ascii_lowercase().contains("version") {
                continue;
            }
            let shortest = if is_key_name(name) { SHORTEST_NAMED_VALUE } else { SHORTEST_VALUE };
            if value.len() >= shortest && !is_plain_word(parameter) {
                self.values.push(decoded(value));
            }
            self.parameters.push((url.origin(), decoded(parameter)));
        }
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.parameters.is_empty()
    }

    /// Whether `url`, which need not be well-formed, has one of them.
    pub fn are_in(&self, url: &str) -> bool {
        let plain = decoded(url);
        if self.values.iter().any(|value| plain.contains(value)) {
            return true;
        }
        let Ok(url) = Url::parse(url) else { return false };
        parameters(&url).any(|it| self.parameters.contains(&(url.origin(), decoded(it))))
    }
}

fn parameters(url: &Url) -> impl Iterator<Item = &str> {
    url.query().unwrap_or_default().split('&').filter(|it| !it.is_empty())
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_key_is_found() {
        let url = "https://a.test/s3cr3t0123456789?key=9f3c%2F71ab20de&t=abc&api-version=2024-10-21-preview";
        let keys = UrlKeys::of(&url.parse().unwrap());

        for (url, has_key) in [
            ("https://b.test/x/s3cr3t0123456789", true),
            ("https://b.test/?next=9f3c%2f71ab20de", true),
            ("https://b.test:x/9f3c/71ab20de", true),
            ("https://a.test/search?page=2&t=abc", true),
            ("https://b.test/?t=abc", false),
            ("https://b.test/s3cr3t012345678", false),
            ("https://a.test/?key=9f3c%2F71ab20d", false),
            ("https://a.test/rpc?api-version=2024-10-21-preview", false),
        ] {
            assert_eq!(keys.are_in(url), has_key, "{url}");
        }
    }
}
