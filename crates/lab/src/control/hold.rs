//! Keeping requests waiting until a test lets them go.

use std::time::Duration;

use tokio::sync::watch;

/// Keeps requests waiting until it is released or dropped.
///
/// A held request is answered from the world as it was when the request arrived. So a test can
/// start a look-up, await [`reached`](Self::reached), change the world, and then deliver an answer
/// that is out of date. A DNS client that hears nothing sends its query again, and each copy counts
/// as a request.
#[derive(Debug)]
#[must_use = "a hold ends when it is dropped"]
pub struct Hold {
    gate: watch::Sender<Gate>,
}

#[derive(Debug, Default)]
struct Gate {
    caught: usize,
    passing_new: bool,
    released: bool,
}

impl Hold {
    /// Waits until a request has been caught.
    pub async fn reached(&self) {
        self.reached_by(1).await;
    }

    /// Waits until `count` requests have been caught.
    pub async fn reached_by(&self, count: usize) {
        // This fails only without a sender, and `self` is one.
        let _ = self.gate.subscribe().wait_for(|gate| gate.caught >= count).await;
    }

    /// How many requests have been caught.
    pub fn caught(&self) -> usize {
        self.gate.borrow().caught
    }

    /// Catches no more requests, so that later ones overtake those still held.
    pub fn pass_new_requests(&self) {
        self.gate.send_modify(|gate| gate.passing_new = true);
    }

    /// Lets the held requests be answered.
    pub fn release(self) {}
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.gate.send_modify(|gate| (gate.passing_new, gate.released) = (true, true));
    }
}

/// The holds on one server, each for one place or for all.
#[derive(Default)]
pub(crate) struct Holds(Vec<(Option<String>, watch::Sender<Gate>)>);

impl Holds {
    pub(crate) fn add(&mut self, place: Option<String>) -> Hold {
        let gate = watch::Sender::new(Gate::default());
        self.0.retain(|(_, gate)| !gate.borrow().passing_new);
        self.0.push((place, gate.clone()));
        Hold { gate }
    }

    /// What a request that is in all of `places` must wait for.
    pub(crate) fn catch(&self, places: &[&str], delay: Option<Duration>) -> Wait {
        let catches = |gate: &mut Gate| {
            gate.caught += usize::from(!gate.passing_new);
            !gate.passing_new
        };
        let gates = self
            .0
            .iter()
            .filter(|(place, _)| place.as_deref().is_none_or(|place| places.contains(&place)))
            .filter(|(_, gate)| gate.send_if_modified(catches))
            .map(|(_, gate)| gate.subscribe())
            .collect();
        Wait { gates, delay }
    }
}

/// What stands between a prepared answer and its sending.
#[derive(Default)]
pub(crate) struct Wait {
    gates: Vec<watch::Receiver<Gate>>,
    delay: Option<Duration>,
}

impl Wait {
    pub(crate) fn is_nothing(&self) -> bool {
        self.gates.is_empty() && self.delay.is_none()
    }

    pub(crate) async fn over(self) {
        for mut gate in self.gates {
            // A gate that is gone holds nothing.
            let _ = gate.wait_for(|gate| gate.released).await;
        }
        if let Some(delay) = self.delay {
            tokio::time::sleep(delay).await;
        }
    }
}
