"""A model's monotone curves on the chip: before the distances, and after the sums."""
