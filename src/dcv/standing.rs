//! What is remembered about one watched challenge, and which verdicts change it.

use std::time::Duration;

use agent_locus_core::Timestamp;
use serde::{Deserialize, Serialize};

use super::Verdict;

const RENEW_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);

/// What has become of the control of a domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ControlChange {
    /// It is shown for the first time.
    Verified,
    /// It is not shown, and is not known ever to have been.
    Unverified,
    /// It was shown, and now definitely is not.
    Lost,
    /// It was lost, and is shown again.
    Regained,
    /// DNS has begun to fail. Control that was shown stands until its record expires.
    Failing,
}

impl ControlChange {
    /// A fixed name, such as `lost`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Unverified => "unverified",
            Self::Lost => "lost",
            Self::Regained => "regained",
            Self::Failing => "failing",
        }
    }
}

/// It is stored as JSON, so its names are part of the store's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Standing {
    control: Control,
    /// Whether the caller has had the event that led here.
    pub(super) is_reported: bool,
    /// Renewed now and then, so that the stored copy is written again before it expires.
    confirmed_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Control {
    NeverShown,
    ShownUntil(Timestamp),
    /// Shown again after it was lost.
    RegainedUntil(Timestamp),
    Lost,
}

impl Standing {
    pub(super) fn shown_until(self) -> Option<Timestamp> {
        match self.control {
            Control::ShownUntil(expiry) | Control::RegainedUntil(expiry) => Some(expiry),
            Control::NeverShown | Control::Lost => None,
        }
    }

    /// What follows from a definite `verdict`. An event that may not have been delivered is repeated.
    pub(super) fn after(
        before: Option<Self>,
        verdict: &Verdict,
        now: Timestamp,
    ) -> (Self, Option<ControlChange>) {
        let was = before.map(|it| it.control);
        let (control, change) = match (was, verdict) {
            (Some(Control::Lost | Control::RegainedUntil(_)), Verdict::Verified { expiry, .. }) => {
                (Control::RegainedUntil(*expiry), ControlChange::Regained)
            }
            (_, Verdict::Verified { expiry, .. }) => {
                (Control::ShownUntil(*expiry), ControlChange::Verified)
            }
            (None | Some(Control::NeverShown), _) => {
                (Control::NeverShown, ControlChange::Unverified)
            }
            (Some(_), _) => (Control::Lost, ControlChange::Lost),
        };
        let is_reported = before.is_some_and(|it| {
            it.is_reported && it.shown_until().is_some() == verdict.is_verified()
        });
        let recently = before.map(|it| it.confirmed_at).filter(|it| now.since(*it) < RENEW_AFTER);
        let confirmed_at = recently.unwrap_or(now);
        (Self { control, is_reported, confirmed_at }, (!is_reported).then_some(change))
    }
}
