"""The public parts of training: `initialize`, `calibrate`, callbacks and optimisers."""
