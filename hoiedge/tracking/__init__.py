"""Identities over time, from the detector or from the user."""
