"""The processes, tools and devices of this machine."""
