"""Learning a front of short cards, for classes or for numbers."""
