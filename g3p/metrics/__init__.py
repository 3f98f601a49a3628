"""Counts, rates, intervals and curves. Only `curves` imports scikit-learn, so using a model need not."""

__all__: list[str] = []
