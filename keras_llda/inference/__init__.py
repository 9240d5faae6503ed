"""From a model and a corpus to predictions."""
