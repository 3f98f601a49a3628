"""Metrics, from tallies that add up over folds and over parts of large data. None needs scikit-learn."""
