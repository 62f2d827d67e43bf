"""Run programs, compare their outputs and time them: what `ports` and `optimize` share."""
