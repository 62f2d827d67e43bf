"""Our own stored files, and other people's tables (docs/formats.md, docs/inputs.md)."""
