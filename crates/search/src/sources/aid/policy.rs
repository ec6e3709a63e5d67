//! AID's policy knobs, and its presets.

use std::str::FromStr;

use agent_locus_core::{Problem, ProblemKind};

use super::record::{Record, insecure};
use crate::SetupError;

/// What is demanded of AID records. It is written as a preset, knobs, or both: `strict`,
/// `balanced,downgrade=fail`, `pka=require`.
///
/// | Knob | Values | `default` | `balanced` | `strict` |
/// |---|---|---|---|---|
/// | `pka` | `if-present`, `require` | `if-present` | `if-present` | `require` |
/// | `dnssec` | `off`, `prefer`, `require` | `off` | `prefer` | `require` |
/// | `well-known` | `auto`, `disable` | `auto` | `auto` | `disable` |
/// | `downgrade` | `off`, `warn`, `fail` | `fail` | `warn` | `fail` |
/// | `domain-binding` | `off`, `prefer`, `require` | `prefer` | `prefer` | `require` |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AidPolicy {
    pub(super) requires_key: bool,
    pub(super) dnssec: Demand,
    pub(super) has_fallback: bool,
    /// That nothing is weaker than its pin.
    pub(super) continuity: Demand,
    pub(super) domain_binding: Demand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Demand {
    Off,
    Prefer,
    Require,
}

/// How a record was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Provenance {
    ValidatedDns,
    PlainDns,
    WellKnown,
}

impl AidPolicy {
    /// A key is proven if there is one, and a downgrade is refused.
    pub const DEFAULT: Self = Self {
        requires_key: false,
        dnssec: Demand::Off,
        has_fallback: true,
        continuity: Demand::Require,
        domain_binding: Demand::Prefer,
    };
    /// Missing DNSSEC and a downgrade are reported, and neither is refused.
    pub const BALANCED: Self =
        Self { dnssec: Demand::Prefer, continuity: Demand::Prefer, ..Self::DEFAULT };
    /// Only a validated record whose key is proven for this domain will do.
    pub const STRICT: Self = Self {
        requires_key: true,
        dnssec: Demand::Require,
        has_fallback: false,
        continuity: Demand::Require,
        domain_binding: Demand::Require,
    };

    /// Its part of a view. Stored keys rest on these bytes.
    pub(crate) fn identity(self) -> [u8; 5] {
        let Self { requires_key, dnssec, has_fallback, continuity, domain_binding } = self;
        [
            requires_key.into(),
            dnssec as u8,
            has_fallback.into(),
            continuity as u8,
            domain_binding as u8,
        ]
    }

    pub(crate) fn demands_evidence(self) -> bool {
        self.requires_key || self.dnssec == Demand::Require
    }

    /// DNSSEC cannot vouch for a web page.
    pub(super) fn allows_fallback(self) -> bool {
        self.has_fallback && self.dnssec != Demand::Require
    }

    /// The demands that can be judged before the endpoint is asked.
    pub(super) fn admit(self, record: &Record, provenance: Provenance) -> Result<(), Problem> {
        let why = if self.requires_key && record.key.is_none() {
            "the policy requires a key, and the record has none"
        } else if self.dnssec == Demand::Require && provenance != Provenance::ValidatedDns {
            "the policy requires DNSSEC, which does not vouch for the record"
        } else {
            return Ok(());
        };
        Err(insecure(ProblemKind::Unverified, why))
    }

    pub(super) fn warning(self, provenance: Provenance) -> Option<Problem> {
        let message = match provenance {
            Provenance::ValidatedDns => return None,
            Provenance::PlainDns => "DNSSEC_PREFERRED: DNSSEC does not vouch for the record",
            Provenance::WellKnown => {
                "WELL_KNOWN_PREFERRED: the record is from the web, where DNSSEC cannot vouch for it"
            }
        };
        (self.dnssec == Demand::Prefer).then(|| Problem::new(ProblemKind::Unverified, message))
    }

    fn with(self, knob: &str) -> Option<Self> {
        let demand = |value, names: [&str; 3]| {
            let place = names.iter().position(|name| *name == value)?;
            Some([Demand::Off, Demand::Prefer, Demand::Require][place])
        };
        const USUAL: [&str; 3] = ["off", "prefer", "require"];
        let (name, value) = knob.split_once('=')?;
        Some(match (name.trim(), value.trim()) {
            ("pka", "if-present") => Self { requires_key: false, ..self },
            ("pka", "require") => Self { requires_key: true, ..self },
            ("well-known", "auto") => Self { has_fallback: true, ..self },
            ("well-known", "disable") => Self { has_fallback: false, ..self },
            ("dnssec", value) => Self { dnssec: demand(value, USUAL)?, ..self },
            ("domain-binding", value) => Self { domain_binding: demand(value, USUAL)?, ..self },
            ("downgrade", value) => {
                Self { continuity: demand(value, ["off", "warn", "fail"])?, ..self }
            }
            _ => return None,
        })
    }
}

impl Default for AidPolicy {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl FromStr for AidPolicy {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        let text = text.to_ascii_lowercase();
        let mut parts = text.split(',').map(str::trim).filter(|part| !part.is_empty()).peekable();
        let unknown =
            |part: &str| SetupError::AidPolicy(agent_locus_core::printable(part).into_owned());
        let preset = match parts.next_if(|part| !part.contains('=')) {
            None | Some("default") => Self::DEFAULT,
            Some("balanced") => Self::BALANCED,
            Some("strict") => Self::STRICT,
            Some(other) => return Err(unknown(other)),
        };
        parts.try_fold(preset, |policy, knob| policy.with(knob).ok_or_else(|| unknown(knob)))
    }
}
