"""Cross-validation and the comparison of learners."""

__all__: list[str] = []
