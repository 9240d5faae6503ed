"""Logistic LDA for Keras."""
