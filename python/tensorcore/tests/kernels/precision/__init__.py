"""Tests of element types, precision modes and numerical accuracy."""
