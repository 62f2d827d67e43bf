"""Measure and steady the machine."""
