//! The locus command: discover agents from a terminal.
