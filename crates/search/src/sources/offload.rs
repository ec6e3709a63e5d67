//! Keeping slow parsing off the async threads.

use agent_locus_core::Problem;
use bytes::Bytes;

use crate::transport::off_thread;

/// A larger document would hold up an async thread for more than about a millisecond.
const MAX_BYTES_READ_IN_PLACE: usize = 32 << 10;

/// What `read` makes of `body`.
pub(super) async fn parse<T: Send + 'static>(
    body: Bytes,
    read: impl FnOnce(&[u8]) -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    // YAML is left out, since its aliases can make a few bytes slow to read.
    let is_quick = body.len() <= MAX_BYTES_READ_IN_PLACE
        && matches!(body.trim_ascii_start(), [] | [b'{' | b'[' | b'<', ..]);
    if is_quick { read(&body) } else { off_thread(move || read(&body)).await }
}
