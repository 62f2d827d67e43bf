"""The page about the machine: its memory hierarchies, transfer costs and settings."""
