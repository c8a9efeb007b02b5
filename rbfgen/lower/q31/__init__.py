"""Lowering to 32-bit numbers with 64-bit sums."""
