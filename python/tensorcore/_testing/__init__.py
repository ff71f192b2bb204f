"""Code that the tests and the benchmarks share, and that nothing else imports."""
