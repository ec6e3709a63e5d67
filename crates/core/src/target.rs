//! What a discovery is about, normalised once so that equal targets share one cache entry.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use idna::uts46::{AsciiDenyList, DnsLength, Hyphens, Uts46};
use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use url::{Host, Position, Url};

use crate::{Digest, Problem, homograph, printable, without_secrets};

const MAX_TARGET_BYTES: usize = 8192;

/// A domain or a URL whose agents are wanted.
///
/// ```
/// use agent_locus_core::Target;
///
/// assert_eq!("https://Bücher.Example./".parse::<Target>()?, "xn--bcher-kva.example".parse()?);
/// assert!(matches!("http://localhost:9999".parse()?, Target::Url(_)));
/// # Ok::<(), agent_locus_core::InvalidTarget>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Target {
    /// A domain, searched by every convention. A pasted `https://example.com/` is one too.
    Domain(Domain),
    /// Any other URL: a document, or a base beneath which well-known paths are tried.
    Url(Box<TargetUrl>),
    /// No one in particular: registries are searched, along with what is known already.
    Anywhere,
}

impl Target {
    /// The target's part of a cache key.
    pub fn digest(&self) -> Digest {
        match self {
            Self::Domain(domain) => Digest::of(["domain", domain.as_str()]),
            Self::Anywhere => Digest::of(["anywhere"]),
            Self::Url(url) => Digest::of_optional([
                Some("url".as_bytes()),
                Some(url.public.as_str().as_bytes()),
                url.query_digest.as_ref().map(AsRef::as_ref),
            ]),
        }
    }

    /// The domain, if that is what the target is.
    pub fn domain(&self) -> Option<&Domain> {
        match self {
            Self::Domain(domain) => Some(domain),
            Self::Url(_) | Self::Anywhere => None,
        }
    }

    /// A warning if its host mixes scripts or could pass for another. Every answer about it carries this.
    pub fn homograph(&self) -> Option<Problem> {
        match self {
            Self::Domain(domain) => homograph(domain.as_str()),
            Self::Url(url) => homograph(url.public.domain()?),
            Self::Anywhere => None,
        }
    }

    /// The URL to fetch: the one given, or the root of the domain's site.
    ///
    /// `None` for a URL whose query string is missing, since a store keeps none.
    pub fn url(&self) -> Option<Url> {
        match self {
            Self::Domain(domain) => Url::parse(&format!("https://{domain}/")).ok(),
            Self::Url(url) if url.query.is_some() == url.query_digest.is_some() => {
                let mut whole = url.public.clone();
                whole.set_query(url.query.as_deref());
                Some(whole)
            }
            Self::Url(_) | Self::Anywhere => None,
        }
    }

    fn from_url(text: &str) -> Result<Self, String> {
        let mut url = Url::parse(text).map_err(|error| error.to_string())?;
        if !matches!(url.scheme(), "https" | "http") {
            return Err("only https and http URLs can be fetched".into());
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err("a user name or password cannot be part of a target".into());
        }
        url.set_fragment(None);
        if let Some(Host::Domain(host)) = url.host() {
            let domain = Domain::normalise(host)?;
            if url.scheme() == "https" && &url[Position::AfterHost..] == "/" {
                return Ok(Self::Domain(domain));
            }
            url.set_host(Some(domain.as_str())).map_err(|error| error.to_string())?;
        }
        let query = url.query().map(str::to_owned);
        url.set_query(None);
        let query_digest = query.as_ref().map(|query| Digest::of([query]));
        Ok(Self::Url(Box::new(TargetUrl { public: url, query_digest, query })))
    }
}

impl FromStr for Target {
    type Err = InvalidTarget;

    fn from_str(written: &str) -> Result<Self, InvalidTarget> {
        let text = written.trim();
        let parsed = if text.len() > MAX_TARGET_BYTES {
            Err(format!("it is longer than {MAX_TARGET_BYTES} bytes"))
        } else if text.contains(|c: char| c.is_control() || c.is_whitespace()) {
            Err("it holds a space or a control character".into())
        } else if text.contains("://") {
            Self::from_url(text)
        } else if text.starts_with(['/', '\\']) {
            Err("it has no host".into())
        } else {
            Self::from_url(&format!("https://{text}"))
        };
        parsed.map_err(|reason| InvalidTarget::new(text, reason))
    }
}

impl From<Domain> for Target {
    fn from(domain: Domain) -> Self {
        Self::Domain(domain)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Domain(domain) => domain.fmt(f),
            Self::Url(url) => url.fmt(f),
            Self::Anywhere => f.pad("(anywhere)"),
        }
    }
}

/// A domain name in lower-case A-labels, without a final dot.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "SmolStr")]
pub struct Domain(SmolStr);

impl Domain {
    /// The normalised name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The id of a configured agent whose name may be any text. It is the name itself, if that is
    /// written like a domain name, and otherwise its words with hyphens between them.
    #[doc(hidden)]
    pub fn id_for(name: &str) -> Self {
        let words = name.split(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '_'));
        let words = words.map(|word| word.trim_matches('.')).filter(|word| !word.is_empty());
        let slug = words.collect::<Vec<_>>().join("-");
        // A last label that is a number would be read as an IP address.
        let prefixed = format!("mcp-{}", slug.replace('.', "-"));
        for candidate in [name, &slug, &prefixed] {
            if let Ok(Target::Domain(id)) = candidate.parse()
                && id.as_str() != "mcp-"
            {
                return id;
            }
        }
        Self(format!("mcp-{}", hex::encode(&Digest::of([name]).as_ref()[..4])).into())
    }

    fn normalise(name: &str) -> Result<Self, &'static str> {
        // Underscores stay legal: DNS-AID's older owner names begin with one.
        const NOT_IN_A_NAME: AsciiDenyList =
            AsciiDenyList::new(true, "!\"#$%&'()*+,/:;<=>?@[\\]^`{|}~");
        let ascii = Uts46::new()
            .to_ascii(name.as_bytes(), NOT_IN_A_NAME, Hyphens::Allow, DnsLength::Ignore)
            .map_err(|_| "it holds a character that a domain name cannot")?;
        let ascii = ascii.strip_suffix('.').unwrap_or(&ascii);
        if !idna::uts46::verify_dns_length(ascii, false) {
            return Err(
                "each label of a domain name takes 1 to 63 characters, and the whole at most 253",
            );
        }
        Ok(Self(ascii.into()))
    }
}

impl FromStr for Domain {
    type Err = InvalidTarget;

    fn from_str(name: &str) -> Result<Self, InvalidTarget> {
        Self::normalise(name.trim()).map_err(|reason| InvalidTarget::new(name, reason.into()))
    }
}

impl TryFrom<SmolStr> for Domain {
    type Error = InvalidTarget;

    fn try_from(name: SmolStr) -> Result<Self, InvalidTarget> {
        name.parse()
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A URL target. Its query string may be a secret, so it is hashed in keys and never shown or stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct TargetUrl {
    #[serde(deserialize_with = "read_public")]
    public: Url,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    query_digest: Option<Digest>,
    #[serde(skip)]
    query: Option<String>,
}

/// A store or an export can hold no target that could not be typed.
fn read_public<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Url, D::Error> {
    let text = String::deserialize(from)?;
    if text.contains(['?', '#']) {
        return Err(D::Error::custom("a stored target cannot have a query string or a fragment"));
    }
    let url = Target::from_url(&text).map_err(D::Error::custom)?.url();
    url.ok_or_else(|| D::Error::custom("the target is not a URL"))
}

impl PartialEq for TargetUrl {
    fn eq(&self, other: &Self) -> bool {
        self.public == other.public && self.query_digest == other.query_digest
    }
}

impl Eq for TargetUrl {}

impl Hash for TargetUrl {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.public, self.query_digest).hash(state);
    }
}

impl fmt::Display for TargetUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!(
            "{}{}",
            self.public,
            if self.query_digest.is_some() { "?[hidden]" } else { "" }
        ))
    }
}

impl fmt::Debug for TargetUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Text that is neither a domain nor a URL that can be fetched.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("\"{written}\" is not a domain or URL: {reason}")]
pub struct InvalidTarget {
    written: String,
    reason: String,
}

impl InvalidTarget {
    fn new(written: &str, reason: String) -> Self {
        let public = without_secrets(written);
        Self { written: printable(&public[..public.floor_char_boundary(300)]).into_owned(), reason }
    }

    /// Adds the id that the text would have as a server's name, unless it was meant as a URL.
    pub(crate) fn suggesting_id(mut self, written: &str) -> Self {
        if written.contains(char::is_alphanumeric)
            && !written.contains("://")
            && written.trim() == self.written
        {
            let id = Domain::id_for(written);
            self.reason += &format!("; for a server of this name in mcp.json, write \"{id}\"");
        }
        self
    }

    /// The text as it may be shown: cut short, escaped, and without secrets.
    pub fn written(&self) -> &str {
        &self.written
    }
}
