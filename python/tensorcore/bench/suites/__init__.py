"""The comparisons that tc-bench's --dynamic-m, --weights and --bandwidth select."""
