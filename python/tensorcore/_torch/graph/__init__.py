"""Helpers for FX graphs: their nodes, our custom ops, and tracking axes."""
