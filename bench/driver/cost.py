"""Measures what garbage costs beside N and 10 N old things of a kind, and after their release.

Prints a Markdown table of CPU time for each GB of garbage. Progress goes to stderr. The exit
status is 1 if a run fails; a missed target does not change it.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import median

from . import collectors

KINDS = {
    "roots": "Roots of one slot",
    "root_slots": "Slots in one root",
    "handles": "Handles",
    "pins": "Pins",
    "finalizers": "Finalizers",
    "weak_handles": "Weak handles",
    "weak_fields": "Weak fields and ephemerons",
    "fibers": "Parked fibers",
    "coroutines": "Suspended coroutines",
    "threads": "Waiting threads",
    "types": "Types",
    "large_objects": "Large objects",
    "holes": "Holes between large objects",
    "stack_depth": "Frames on the stack",
}

TARGET = 1.5
DEFAULT_ROUNDS = 3
TIMEOUT_SECONDS = 300

Figures = dict[str, float]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench cost", description=__doc__)
    add = parser.add_argument
    add("kinds", nargs="*", metavar="KIND", help=f"default: {' '.join(KINDS)}")
    add("--rounds", type=int, default=DEFAULT_ROUNDS, metavar="N",
        help=f"default: {DEFAULT_ROUNDS}")
    add("--build-dir", type=Path, metavar="DIR", help="use this finished CMake build as it is")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds takes a positive whole number")
    for kind in options.kinds:
        if kind not in KINDS:
            parser.error(f"'{kind}' is not one of {', '.join(KINDS)}")
    return options


def run(program: Path, kind: str, scale: int) -> Figures:
    command = [str(program), kind, "--scale", str(scale)]
    result = subprocess.run(
        command, stdout=subprocess.PIPE, text=True, timeout=TIMEOUT_SECONDS, check=True
    )
    report = json.loads(result.stdout)
    return {name: float(report[name]) for name in ("count", "before_ms", "beside_ms", "after_ms")}


def ratio_text(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio < TARGET else f"**{ratio:.2f}, missed**"


def measure(program: Path, kind: str, rounds: int) -> str:
    """Gives the table's row. A ratio is the median of those of the rounds."""
    print(f"Measuring {kind}", file=sys.stderr)
    pairs = [(run(program, kind, 1), run(program, kind, 10)) for _ in range(rounds)]
    cells = [
        KINDS[kind],
        f"{pairs[0][0]['count']:,.0f}",
        f"{median(many['before_ms'] for _, many in pairs):.0f}",
        f"{median(few['beside_ms'] for few, _ in pairs):.0f}",
        f"{median(many['beside_ms'] for _, many in pairs):.0f}",
        ratio_text(median(many["beside_ms"] / few["beside_ms"] for few, many in pairs)),
        ratio_text(median(many["after_ms"] / many["before_ms"] for _, many in pairs)),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    options = parse_options()
    build = options.build_dir or collectors.build_release(["riffle"], None)
    program = build.resolve() / "bench/bench-cost"
    rows = [measure(program, kind, options.rounds) for kind in options.kinds or KINDS]
    print(f"Milliseconds of CPU time for each GB of garbage. The target for a ratio is {TARGET}.\n")
    print("| Old things | N | Beside none | Beside N | Beside 10 N "
          "| 10 N over N | Released over none |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    print("\n".join(rows))


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.SubprocessError) as error:
        sys.exit(f"bench: {error}")
