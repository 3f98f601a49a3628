"""Why a model predicts what it does for a case, and what each of its parts contributes."""
