"""What q15 and q31 share.

The Gaussian is written 2 ** -t, where t = r ** 2 and r is the distance from a centre, in units that
fold in its widths and log2(e). A call takes these steps, and none of them divides:

1. An input is checked against its range. A multiply and a shift, or its curve, make it an axis z.
2. Each centre's t is found from z, in a form that depends on how the widths are shared.
3. A table gives 2 ** -t within one octave, and a shift does the whole octaves.
4. These activations are weighted and summed. Each output's scale is folded into its weights.
5. A sum is checked against its range. A shift and an offset, or its curve, make it an output.

The float functions go from a float straight to z, and from a sum straight to a float.

The first check puts z in a known box, over which lowering proves that z, each distance and each
finished sum fit their words. Partial sums are unsigned and may wrap, which C defines; the finished
sum is right because it fits. bound.py derives the guaranteed error.
"""
