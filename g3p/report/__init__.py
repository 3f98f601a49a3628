"""Figures and the HTML report."""

__all__: list[str] = []
