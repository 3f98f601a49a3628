"""Bags and their schema, with one reader per format."""
