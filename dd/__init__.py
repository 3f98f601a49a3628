"""Diverse Density on numeric arrays."""
