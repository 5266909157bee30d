"""Heads, hands and where people look."""
