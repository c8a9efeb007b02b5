"""Lowering to 16-bit numbers with 32-bit sums."""
