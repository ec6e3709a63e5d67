//! The payload forms of a card, for the targets in `fuzz/`.

use serde_json::Value;

use super::form::Form;

/// What is signed in each form, and whether that stands for a card.
pub fn card_payloads(card: &Value) -> [Option<(Vec<u8>, bool)>; 4] {
    Form::ALL.map(|form| {
        let payload = form.payload(card)?;
        let is_card = form.card(&payload).is_some();
        Some((payload, is_card))
    })
}
