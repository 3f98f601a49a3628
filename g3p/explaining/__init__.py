"""Why a model says what it does of a bag, and what each of its parts contributes."""

__all__: list[str] = []
