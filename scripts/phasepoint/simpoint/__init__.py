"""A drop-in replacement for the SimPoint 3.2 program (docs/migrating.md)."""
