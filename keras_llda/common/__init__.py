"""Errors, limits, settings, progress, and writing files whole."""
