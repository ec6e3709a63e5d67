//! Reading [`Settings`] with serde, by the keys and forms in the table.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Form, Setting, Settings};

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(SettingsVisitor { skips_unknown_keys: false })
    }
}

impl Settings {
    /// The settings in a file that also has another program's.
    pub(super) fn among_other_keys(json: &str) -> serde_json::Result<Self> {
        let visitor = SettingsVisitor { skips_unknown_keys: true };
        serde_json::Deserializer::from_str(json).deserialize_map(visitor)
    }
}

#[derive(Clone, Copy)]
struct SettingsVisitor {
    skips_unknown_keys: bool,
}

impl<'de> Visitor<'de> for SettingsVisitor {
    type Value = Settings;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of settings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Settings, A::Error> {
        let mut settings = Settings::default();
        let mut seen = HashSet::new();
        while let Some(key) = map.next_key_seed(Key(self))? {
            let Some(key) = key else {
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            if !seen.insert(key) {
                return Err(Error::duplicate_field(key));
            }
            match Setting::named(key) {
                Some(setting) => {
                    if let Some(values) = map.next_value_seed(Values(setting))? {
                        settings.set(setting, key, values);
                    }
                }
                None if key == "agents" => settings = settings.with_agents(map.next_value()?),
                None if key == "scopes" => settings = settings.with_scopes(map.next_value()?),
                None => settings = settings.with_credentials(map.next_value()?),
            }
        }
        Ok(settings)
    }
}

/// Reads a known key, or `None` for one to skip. It is checked as it is read, so that the error has its line.
struct Key(SettingsVisitor);

impl<'de> DeserializeSeed<'de> for Key {
    type Value = Option<&'static str>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        let written = String::deserialize(deserializer)?;
        let keys = Setting::ALL.iter().map(|setting| setting.key).filter(|key| *key != "config");
        let known = keys.chain(["agents", "credentials", "scopes"]).find(|key| *key == written);
        if known.is_some() || self.0.skips_unknown_keys {
            return Ok(known);
        }
        if written == "config" {
            return Err(Error::custom(
                "`config` cannot be set here: one file does not name another",
            ));
        }
        let as_flag = written.to_ascii_lowercase().replace('_', "-");
        Err(match Setting::ALL.iter().find(|it| it.flag == as_flag || it.variable == written) {
            Some(meant) => {
                Error::custom(format!("unknown key `{written}` (write `{}`)", meant.key))
            }
            None => Error::custom(format!("unknown key `{written}`")),
        })
    }
}

/// Reads a setting's value as text. JSON's `null` leaves it unset.
struct Values(&'static Setting);

impl Values {
    fn number<E: Error>(self, number: impl ToString) -> Result<Option<Vec<OsString>>, E> {
        match self.0.form {
            Form::Switch | Form::Number | Form::Size | Form::Duration => {
                self.visit_str(&number.to_string())
            }
            _ => Err(Error::invalid_type(Unexpected::Other("a number"), &self)),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Values {
    type Value = Option<Vec<OsString>>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Values {
    type Value = Option<Vec<OsString>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let expected = match self.0.form {
            Form::Switch => "true or false",
            Form::Number => "a whole number",
            Form::Size => "a size such as \"64MiB\"",
            Form::Duration => "a duration such as \"30s\"",
            Form::Text(_) | Form::Path(_) => "a string",
            Form::List(_) | Form::UrlList(_) => "a list of strings",
        };
        write!(f, "{expected} for `{}`", self.0.key)
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Some(vec![text.into()]))
    }

    fn visit_bool<E: Error>(self, is_on: bool) -> Result<Self::Value, E> {
        if self.0.form != Form::Switch {
            return Err(Error::invalid_type(Unexpected::Bool(is_on), &self));
        }
        self.visit_str(&is_on.to_string())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Self::Value, E> {
        self.number(number)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Self::Value, E> {
        self.number(number)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        if !self.0.form.is_list() {
            return Err(Error::invalid_type(Unexpected::Seq, &self));
        }
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(Self(self.0))? {
            items.extend(item.unwrap_or_default());
        }
        Ok(Some(items))
    }
}
