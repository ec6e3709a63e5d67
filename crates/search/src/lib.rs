//! The cold path of agent-locus: DNS, guarded fetches and a source per convention.
