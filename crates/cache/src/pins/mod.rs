//! Pins: what each publisher has shown of itself, so that a key cannot vanish or change unnoticed.

mod book;
mod fingerprint;
mod keeper;

use agent_locus_core::store::StoreError;
use agent_locus_core::{Answer, SourceId, Target};
use book::Book;
pub use book::Pin;
pub use fingerprint::Fingerprint;
pub(crate) use keeper::Keeper;

use crate::tenant::Tenant;
use crate::{Hub, Scopes};

impl Tenant {
    /// Refuses whatever in `answer` is weaker than its pin, and pins the rest.
    pub(crate) async fn hold_to_pins(
        &self,
        target: &Target,
        source: &SourceId,
        answer: &mut Answer,
    ) {
        let showings = fingerprint::showings(source, answer);
        if showings.is_empty() {
            return;
        }
        let (shared, now) = (&self.shared, self.now());
        let judge = |book: &mut Book| {
            showings.iter().map(|showing| book.judge(showing, now)).collect::<Vec<_>>()
        };
        // Trouble with the store has been warned of, and the pins in memory have stood in.
        let (verdicts, _) =
            shared.pins.edit(&shared.persistence, &self.view.scope, target, judge).await;
        for (showing, verdict) in showings.iter().zip(verdicts) {
            showing.apply(verdict, &mut answer.items[showing.item]);
        }
    }
}

impl Hub {
    /// The pins of `scopes`, by scope, target and subject.
    pub async fn pins(&self, scopes: &Scopes) -> Result<Vec<Pin>, StoreError> {
        let books = self.shared.pins.all(&self.shared.persistence).await?;
        let mut pins: Vec<_> = books.iter().flat_map(Book::pins).collect();
        pins.retain(|pin| scopes.name().is_none_or(|name| name == pin.scope));
        pins.sort_by_cached_key(|pin| {
            (pin.scope.clone(), pin.target.to_string(), pin.subject.clone())
        });
        Ok(pins)
    }

    /// Pins what `target` has offered in place of its pins, and returns those as they were.
    pub async fn accept_pins(&self, scope: &str, target: &Target) -> Result<Vec<Pin>, StoreError> {
        let (shared, now) = (&self.shared, self.shared.clock.now());
        let (accepted, saved) =
            shared.pins.edit(&shared.persistence, scope, target, |book| book.accept(now)).await;
        if !accepted.is_empty() {
            self.forget(&Scopes::Only(scope.into()), Some(target)).await?;
        }
        saved.map(|()| accepted)
    }
}
