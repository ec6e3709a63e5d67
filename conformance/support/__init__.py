"""What the conformance tests have in common."""
