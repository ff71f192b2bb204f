"""Tests of whole programs: the normal form, raising, fusion and run-time checks."""
