"""The kinds of fitted model, their fronts, and `model.json`."""
