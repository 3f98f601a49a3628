"""The rule language: its tree, its text and its meaning."""
