"""Knowing when an eye cannot be tracked."""
