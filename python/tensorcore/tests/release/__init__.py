"""Tests of what a release promises: its wheel, its manual and its file formats."""
