"""The table form: a network of up to three inputs, lowered to piecewise polynomials."""
