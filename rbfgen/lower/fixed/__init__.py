"""What q15 and q31 share. docs/fixed-point.md gives the arithmetic and derives the bound."""
