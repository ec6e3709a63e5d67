//! Agent registries.
