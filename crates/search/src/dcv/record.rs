//! The text of a challenge record.

use agent_locus_core::Timestamp;

/// Its `key=value` words.
pub(super) struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    /// Some DNS consoles keep the quotes that were pasted into them.
    pub(super) fn new(text: &'a str) -> Self {
        let text = text.trim();
        Self(text.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(text))
    }

    /// The first value of `key`, in whatever case the key is written.
    pub(super) fn get(&self, key: &str) -> Option<&'a str> {
        let mut pairs = self.0.split_whitespace().filter_map(|word| word.split_once('='));
        pairs.find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    pub(super) fn expiry(&self) -> Option<Timestamp> {
        let time: jiff::Timestamp = self.get("expiry")?.parse().ok()?;
        Some(Timestamp::from_millis(time.as_millisecond().try_into().unwrap_or(0)))
    }
}
