"""The comparisons that tc-bench's options select in place of the peers."""
