"""Selection for the net speed-up: neighbouring launches that share their warm-up."""
