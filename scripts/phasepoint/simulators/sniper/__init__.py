"""Sniper."""
