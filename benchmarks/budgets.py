"""Training to a share of the cheapest peer's cycles, scored through the generated C."""

import argparse

from public_sets import M0, M4F, MODELLED, PublicSet, argument_parser, print_rows, read_sets

from rbfgen import CheckFailed
from rbfgen.run import BuildFailed, RunFailed


def rung(data: PublicSet, target: str, cycles: int, options: argparse.Namespace) -> str:
    try:
        network = data.train(
            target=target, precision=options.precision, max_cycles=cycles, random_state=options.seed
        )
    except (BuildFailed, RunFailed):  # a fault, and no sign that nothing fits
        raise
    except CheckFailed:
        return "nothing fits"
    error, cost = data.in_c(network, target, options.precision)
    if cost.worst is None or cost.worst > cycles:
        raise RuntimeError(f"{data.name} takes {cost.worst} cycles of a budget of {cycles}")
    return f"{data.judged(error)}; {cost.worst:,}; {cost.flash:,}"


def ladder(data: PublicSet, target: str, options: argparse.Namespace) -> list[str]:
    peer = data.peers["cheapest_peer"][target]
    rungs = [rung(data, target, peer["cycles"] // part, options) for part in options.parts]
    return [data.name, f"{data.line:.4f}", f"{peer['cycles']:,}; {peer['flash']:,}", *rungs]


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--targets", nargs="+", choices=(M0, M4F), default=(M0, M4F))
    parser.add_argument("--parts", nargs="+", type=int, default=(1, 2, 4, 8), help="2 is half")
    parser.add_argument("--precision", default="q15")
    options = parser.parse_args()
    for target in options.targets:
        print(f"\n{target} in {options.precision}: test error; cycles; bytes of flash\n")
        header = ["Set", "Line", "Peer", *(f"1/{part}" for part in options.parts)]
        print_rows(header, (ladder(data, target, options) for data in read_sets(options)))
    print(MODELLED)
