"""Helpers that run test cases on the simulator, on a GPU or in a subprocess."""
