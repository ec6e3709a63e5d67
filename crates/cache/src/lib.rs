//! The warm and hot tiers of agent-locus, and their stores.
