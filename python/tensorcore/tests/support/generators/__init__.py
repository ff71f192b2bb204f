"""Fixed and seeded random test cases, each with its expected result from NumPy."""
