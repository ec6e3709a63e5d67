//! Domain control validation: ask a domain's owner to publish a token in DNS, and see that it is there.
//!
//! ```no_run
//! # async fn example(locus: agent_locus::Locus) -> Result<(), Box<dyn std::error::Error>> {
//! use std::time::Duration;
//!
//! let hour = Duration::from_secs(3600);
//! let challenge = locus.issue_challenge("example.com".parse()?, None, 24 * hour)?;
//! println!("Please publish {}", challenge.zone_line());
//!
//! if locus.verify_challenge(&challenge.expected()).await.is_verified() {
//!     let mut watch = locus.watch_challenge(challenge.expected(), hour);
//!     while watch.changed().await.is_verified() {}
//! }
//! # Ok(())
//! # }
//! ```

mod schedule;
mod standing;
mod watch;
mod watch_list;

use std::time::Duration;

use agent_locus_core::Domain;
use agent_locus_search::dcv::verify;
pub use agent_locus_search::dcv::{
    BindingRequest, Challenge, ChallengeKey, Expected, InvalidChallenge, Token, Verdict,
};

pub use self::standing::ControlChange;
pub use self::watch::{Check, Watch};
pub use self::watch_list::{ControlEvent, WatchList};
use crate::Locus;

impl Locus {
    /// A challenge with a new random token. Nothing is sent or stored: keep its text.
    pub fn issue_challenge(
        &self,
        domain: Domain,
        bnd_req: Option<BindingRequest>,
        lifetime: Duration,
    ) -> Result<Challenge, InvalidChallenge> {
        Challenge::issue(domain, bnd_req, lifetime, self.process.clock.now())
    }

    /// A challenge whose token `key` binds to the domain, the `requester` and the expiry. There is nothing
    /// to keep: [`Expected::with_key`] verifies it.
    pub fn issue_challenge_with_key(
        &self,
        domain: Domain,
        key: &ChallengeKey,
        requester: BindingRequest,
        lifetime: Duration,
    ) -> Result<Challenge, InvalidChallenge> {
        Challenge::issue_with_key(domain, key, requester, lifetime, self.process.clock.now())
    }

    /// Asks DNS now whether what is `expected` is published. It takes at most four seconds.
    ///
    /// No answer is kept here, though the resolver may keep one for the record's TTL.
    pub async fn verify_challenge(&self, expected: &Expected) -> Verdict {
        verify(&self.tenant.network, expected, self.process.clock.now()).await
    }

    /// Verifies at once, and then again after each `interval`, which is held to between a second and a year.
    pub fn watch_challenge(&self, expected: Expected, interval: Duration) -> Watch {
        Watch::new(self, expected, interval)
    }

    /// The same for many challenges, with an event whenever the control of a domain is lost or regained.
    ///
    /// ```no_run
    /// use std::time::Duration;
    ///
    /// use agent_locus::dcv::{ControlChange, Expected};
    ///
    /// # async fn example(locus: agent_locus::Locus, challenges: Vec<Expected>) {
    /// let mut watch = locus.watch_challenges(challenges, Duration::from_secs(3600));
    /// loop {
    ///     let event = watch.changed().await;
    ///     if event.change == ControlChange::Lost {
    ///         println!("{}: {}", event.expected.domain(), event.verdict);
    ///     }
    /// }
    /// # }
    /// ```
    pub fn watch_challenges(
        &self,
        expected: impl IntoIterator<Item = Expected>,
        interval: Duration,
    ) -> WatchList {
        WatchList::new(self.clone(), expected.into_iter(), interval)
    }
}
