"""Searches for the number of topics, and for better settings than the defaults."""
