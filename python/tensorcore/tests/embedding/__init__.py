"""Tests of ahead-of-time use: object files and launch descriptions."""
