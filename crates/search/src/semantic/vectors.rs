//! An agent's vectors, at one byte for each dimension.

use std::fmt;
use std::sync::{Arc, OnceLock};

use agent_locus_core::Digest;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// A query's vector has length one, so no sum of products can overflow.
const QUERY_SCALE: f32 = 8192.0;

/// The vector of an agent and then of each of its tools, in one block for a quick scan.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Vectors {
    /// For each, the digest of its text and what its bytes are multiplied by.
    rows: Vec<(Digest, f32)>,
    values: Bytes,
}

#[derive(Clone)]
pub(super) struct Row {
    pub(super) text: Digest,
    scale: f32,
    values: Bytes,
}

pub(crate) struct QueryVector(Vec<i16>);

impl QueryVector {
    pub(super) fn new(vector: &[f32]) -> Self {
        Self(vector.iter().map(|value| (value * QUERY_SCALE).round() as i16).collect())
    }
}

impl Row {
    /// `vector` may have any length.
    pub(super) fn new(text: Digest, vector: &[f32]) -> Self {
        let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
        let largest = vector.iter().fold(f32::MIN_POSITIVE, |most, value| value.abs().max(most));
        let step = largest / f32::from(i8::MAX);
        let values = vector.iter().map(|value| ((value / step).round() as i8).cast_unsigned());
        let scale = if length > 0.0 { step / length } else { 0.0 };
        Self { text, scale, values: values.collect() }
    }
}

impl Vectors {
    pub(super) fn from_rows(rows: &[Row]) -> Self {
        let values: Vec<_> = rows.iter().map(|row| &row.values[..]).collect();
        Self {
            rows: rows.iter().map(|row| (row.text, row.scale)).collect(),
            values: values.concat().into(),
        }
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Row> {
        self.rows.iter().zip(self.values.chunks_exact(self.dimensions())).map(|(row, values)| Row {
            text: row.0,
            scale: row.1,
            values: self.values.slice_ref(values),
        })
    }

    pub(crate) fn cosines(&self, query: &QueryVector) -> impl Iterator<Item = f32> {
        let rows = self.rows.iter().zip(self.values.chunks_exact(self.dimensions()));
        rows.map(|((_, scale), values)| dot(values, &query.0) as f32 * scale / QUERY_SCALE)
    }

    fn dimensions(&self) -> usize {
        self.values.len().checked_div(self.rows.len()).unwrap_or_default().max(1)
    }
}

/// The compiler turns this into SIMD instructions that multiply and add 16-bit numbers.
fn dot(row: &[u8], query: &[i16]) -> i32 {
    let products = row.iter().zip(query).map(|(a, b)| i32::from(a.cast_signed()) * i32::from(*b));
    products.fold(0, i32::wrapping_add)
}

/// A listing's vectors once they are known. Its copies share them.
#[derive(Clone, Default)]
pub(crate) struct CachedVectors(Arc<OnceLock<Arc<Vectors>>>);

impl CachedVectors {
    pub(crate) fn get(&self) -> Option<&Arc<Vectors>> {
        self.0.get()
    }

    pub(super) fn set(&self, vectors: Arc<Vectors>) {
        _ = self.0.set(vectors);
    }
}

/// They follow from the rest of the listing, so they set no two apart.
impl PartialEq for CachedVectors {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for CachedVectors {}

impl fmt::Debug for CachedVectors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CachedVectors").finish_non_exhaustive()
    }
}
