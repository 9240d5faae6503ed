"""Scores, and what describes a model's topics."""
