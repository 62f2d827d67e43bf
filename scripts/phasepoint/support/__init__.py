"""Errors, atomic writes and other plumbing. Nothing here knows about sampling."""
