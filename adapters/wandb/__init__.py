"""Weights & Biases run folders, from the bottom up: log, items, history, run."""
