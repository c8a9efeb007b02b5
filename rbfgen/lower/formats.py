"""The number formats, by the name that --precision takes."""

from rbfgen.lower.float32.format import Float32
from rbfgen.lower.number_format import NumberFormat
from rbfgen.lower.q15.format import Q15
from rbfgen.lower.q31.format import Q31

FORMATS: dict[str, NumberFormat] = {each.name: each for each in (Float32(), Q15(), Q31())}
