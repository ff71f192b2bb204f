"""Helpers for FX graphs: nodes, sizes and layouts, and regions."""
