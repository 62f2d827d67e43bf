"""What runs in gem5's own Python, which may be 3.8 and has none of our libraries."""
