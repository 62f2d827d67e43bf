"""Estimate the whole run from its regions, and score the estimate (docs/method.md)."""
