//! Recognising a whole key from one URL in another.

use url::{Origin, Position, Url, form_urlencoded};

use crate::secret_queries::{is_key_name, is_plain_word, key_like_runs, normalised};

/// A shorter value could be in anyone's URL, unless its parameter's name suggests a key.
const SHORTEST_ANYWHERE: usize = 12;
/// A shorter value counts only after its parameter's name.
const SHORTEST_VALUE: usize = 8;

/// What may be keys in some URLs. Case, punctuation and escapes do not hide one.
///
/// Unlike [`SecretQueries`](crate::SecretQueries) it finds only whole ones. So it can be put to a
/// caller's own text without telling that caller that a part of a guess is right.
#[derive(Default)]
pub struct UrlKeys {
    /// Those that are keys in any URL.
    anywhere: Vec<String>,
    /// Those that may be ordinary words at another origin.
    at_origin: Vec<(Origin, String)>,
    /// Each name with its value, however short.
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
        self.anywhere.extend(key_like_runs(url.path()).map(plain));
        let public = plain(&url[..Position::AfterPath]);
        for parameter in parameters(url).filter(|it| !is_version(it)) {
            self.parameters.push((url.origin(), plain(parameter)));
            let (name, written) = parameter.split_once('=').unwrap_or(("", parameter));
            // Such as the key in `Bearer KEY`.
            for (_, decoded) in form_urlencoded::parse(format!("={written}").as_bytes()) {
                self.anywhere.extend(key_like_runs(&decoded).map(plain));
            }
            let value = plain(written);
            if value.len() < SHORTEST_VALUE || public.contains(&value) {
                continue;
            }
            let is_long = value.len() >= SHORTEST_ANYWHERE && !is_plain_word(parameter);
            let is_word = written.bytes().all(|byte| byte.is_ascii_lowercase());
            if is_long || (is_key_name(name) && !is_word) {
                self.anywhere.push(value);
            } else {
                self.at_origin.push((url.origin(), value));
            }
        }
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.anywhere.is_empty() && self.parameters.is_empty()
    }

    /// Whether `url`, which need not be well-formed, has one of them.
    pub fn are_in(&self, url: &str) -> bool {
        if self.is_empty() {
            return false;
        }
        let text = plain(url);
        if self.anywhere.iter().any(|key| text.contains(key)) {
            return true;
        }
        let Ok(url) = Url::parse(url) else { return false };
        let origin = url.origin();
        self.at_origin.iter().any(|(at, key)| *at == origin && text.contains(key))
            || parameters(&url).any(|it| self.parameters.contains(&(origin.clone(), plain(it))))
    }
}

fn parameters(url: &Url) -> impl Iterator<Item = &str> {
    url.query().unwrap_or_default().split(['&', ';']).filter(|it| !it.is_empty())
}

/// Such as Azure's `api-version`, which all of a platform's URLs have.
fn is_version(parameter: &str) -> bool {
    let name = parameter.split('=').next().unwrap_or_default();
    matches!(plain(name).as_str(), "version" | "apiversion")
}

fn plain(text: &str) -> String {
    String::from_utf8_lossy(&normalised(text.as_bytes())).into_owned()
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use super::*;

    fn has_key(configured: &str, url: &str) -> bool {
        UrlKeys::of(&format!("https://a.test/{configured}").parse().unwrap()).are_in(url)
    }

    #[test]
    fn a_whole_key_is_found_however_it_is_spelled() {
        for (configured, url) in [
            ("s3cr3t0123456789", "https://b.test/x/s3cr3t0123456789"),
            ("?key=9f3c%2F71ab20de", "https://b.test:x/9f3c/71ab20de"),
            ("?code=9f3c71ab%3D%3D", "https://b.test/?next=x%253D9f3c71ab%253D%253D"),
            ("?code=9f3c+71ab.", "https://b.test/?code=9f3c%2071ab"),
            ("?token=Bearer%20Zk81hQ0pLm3xT9aa", "https://b.test/?access_token=Zk81hQ0pLm3xT9aa"),
            ("?conversion_token=Zk81hQ0p", "https://b.test/Zk81hQ0p"),
            ("?version=1;key=Zk81hQ0p", "https://b.test/Zk81hQ0p"),
            ("?k=correct-horse-battery", "https://a.test/rpc/correct-horse-battery"),
            ("?k=Zk81hQ0pLm3", "https://a.test/?token=Zk81hQ0pLm3"),
            ("?t=abc)", "https://a.test/search?page=2&t=abc"),
        ] {
            assert!(has_key(configured, url), "{configured} in {url}");
        }
    }

    #[test]
    fn a_part_of_a_key_or_an_ordinary_parameter_is_not() {
        for (configured, url) in [
            ("s3cr3t0123456789", "https://a.test/s3cr3t012345678"),
            ("?key=9f3c71ab20de", "https://a.test/?key=9f3c71ab20d"),
            ("?t=abc&region=westeurope", "https://b.test/?t=abc&region=westeurope"),
            ("?api-version=2024-10-21-preview", "https://a.test/b?api-version=2024-10-21-preview"),
            ("?keyword=invoices", "https://b.test/invoices"),
            ("accounts?kind=accounts", "https://a.test/accounts/other"),
        ] {
            assert!(!has_key(configured, url), "{configured} in {url}");
        }
    }
}
