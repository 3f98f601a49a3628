"""Data that is larger than memory, or too plentiful to need folds."""
