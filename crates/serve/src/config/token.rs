//! The tokens that callers present, and whom each stands for.

use std::collections::HashMap;

use agent_locus::{Digest, Secret};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::Error;
use crate::response::{Refusal, RefusalKind};

/// For a caller whose `Authorization` is meant for the agent.
const LOCUS_TOKEN: HeaderName = HeaderName::from_static("locus-token");

/// A token, of which only the SHA-256 digest is kept. The time that comparing digests takes says
/// nothing about how much of a token was right.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Token(Digest);

impl Token {
    /// This may read a file. `owner` is what an error calls the token.
    pub(super) fn read(secret: &Secret, owner: &str) -> Result<Self, Error> {
        let invalid = |reason: &str| Error::Config(format!("{owner}: {reason}"));
        let text = secret.value_now().map_err(|problem| invalid(&problem.message))?;
        let text = text.trim();
        // RFC 6750's syntax. It also keeps a comment, quotes or `NAME=` from passing for part of a token.
        let body = text.trim_end_matches('=');
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._~+/".contains(c);
        if body.is_empty() || !body.chars().all(is_allowed) {
            return Err(invalid(
                "it must be one token and nothing else, made of letters, digits and -._~+/ with \
                 any = at its end; `openssl rand -hex 32` makes one",
            ));
        }
        Ok(Self::of(text.as_bytes()))
    }

    fn of(text: &[u8]) -> Self {
        Self(Digest::of([text]))
    }

    fn in_authorization(value: &HeaderValue) -> Option<Self> {
        let (scheme, token) = value.as_bytes().split_at_checked("Bearer ".len())?;
        scheme.eq_ignore_ascii_case(b"Bearer ").then(|| Self::of(token.trim_ascii()))
    }
}

/// Whom each token stands for.
pub(super) struct Tokens<T>(HashMap<Token, T>);

impl<T> Tokens<T> {
    pub(super) fn new() -> Self {
        Self(HashMap::new())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives the earlier holder of the same token, if there is one.
    pub(super) fn insert(&mut self, token: Token, holder: T) -> Option<T> {
        self.0.insert(token, holder)
    }

    /// Takes every token out of `headers`, and gives the holder of the one that counts. `None` means
    /// that there are no tokens, and that the request claims none.
    pub(super) fn take_from(&self, headers: &mut HeaderMap) -> Result<Option<&T>, Refusal> {
        let explicit = headers.remove(LOCUS_TOKEN);
        if self.is_empty() && explicit.is_none() {
            return Ok(None);
        }
        let mut bearers = headers.get_all(AUTHORIZATION).iter().filter_map(Token::in_authorization);
        let bearer = bearers.find_map(|token| self.0.get(&token));
        if bearer.is_some() {
            headers.remove(AUTHORIZATION);
        }
        let holder = match &explicit {
            Some(value) => self.0.get(&Token::of(value.as_bytes())),
            None => bearer,
        };
        holder.map(Some).ok_or_else(|| {
            let detail = if explicit.is_some() || headers.contains_key(AUTHORIZATION) {
                "the request's token is not one of this server's"
            } else {
                "send a token, as `Authorization: Bearer TOKEN` or as `Locus-Token: TOKEN`"
            };
            Refusal::new(RefusalKind::Unauthorized, detail)
        })
    }
}
