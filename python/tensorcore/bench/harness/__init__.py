"""What the benchmarks share: command lines, timing, comparison and reports."""
