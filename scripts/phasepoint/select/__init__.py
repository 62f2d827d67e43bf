"""Choose the few regions that stand for a run (docs/method.md)."""
