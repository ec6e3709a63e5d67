//! Finds agents.
