"""Helpers for FX graphs: nodes, element types, custom ops and axis tracking."""
