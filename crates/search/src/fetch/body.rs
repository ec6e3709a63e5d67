//! Reading a body within limits.

use std::sync::atomic::{AtomicUsize, Ordering};

use agent_locus_core::{Problem, ProblemKind};
use bytes::Bytes;

use super::failure::explain;

/// The bytes that one walk may still hold.
pub(crate) struct ByteBudget(AtomicUsize);

impl ByteBudget {
    pub(crate) fn new(bytes: usize) -> Self {
        Self(AtomicUsize::new(bytes))
    }
}

/// A body on its way in. If it is abandoned, its bytes go back to the budget.
struct Incoming<'a> {
    bytes: Vec<u8>,
    budget: &'a ByteBudget,
}

impl Incoming<'_> {
    fn append(&mut self, chunk: &[u8]) -> Result<(), Problem> {
        let take = |left: usize| left.checked_sub(chunk.len());
        self.budget.0.try_update(Ordering::Relaxed, Ordering::Relaxed, take).map_err(|_| {
            Problem::new(ProblemKind::TooLarge, "the target's documents are too large in all")
        })?;
        self.bytes.extend(chunk);
        Ok(())
    }
}

impl Drop for Incoming<'_> {
    fn drop(&mut self) {
        self.budget.0.fetch_add(self.bytes.len(), Ordering::Relaxed);
    }
}

pub(crate) async fn read(
    response: &mut reqwest::Response,
    max_bytes: usize,
    budget: &ByteBudget,
) -> Result<Bytes, Problem> {
    let mut incoming = Incoming { bytes: Vec::new(), budget };
    let broke_off = |error: reqwest::Error| explain("the body broke off", &error.without_url());
    while let Some(chunk) = response.chunk().await.map_err(broke_off)? {
        if incoming.bytes.len() + chunk.len() > max_bytes {
            let message = format!("the body is longer than {max_bytes} bytes");
            return Err(Problem::new(ProblemKind::TooLarge, message));
        }
        incoming.append(&chunk)?;
    }
    Ok(std::mem::take(&mut incoming.bytes).into_boxed_slice().into())
}

/// The body of `response`, which is refused as soon as it is longer than `max_bytes`.
pub async fn read_body(
    response: &mut reqwest::Response,
    max_bytes: usize,
) -> Result<Bytes, Problem> {
    read(response, max_bytes, &ByteBudget::new(max_bytes)).await
}
