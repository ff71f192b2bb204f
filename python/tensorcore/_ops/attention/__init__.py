"""`tensorcore.attention`."""
