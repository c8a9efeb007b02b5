"""Piecewise polynomials of one position, as a chip stores and computes them."""
