"""Scores and topic tables. Nothing here needs TensorFlow."""
