"""`tc-bench`. The command and its log are public; these modules are internal."""
