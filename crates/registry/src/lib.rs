//! Search by capability.
