"""Stages beside the main job, which imports none of them."""
