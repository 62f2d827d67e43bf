"""Intel SDE and PinPlay."""
