"""Measures the table, fixed objects, finalizers and C++, each against what it stands in for.

Riffle runs with no options. Prints a Markdown table; progress goes to stderr. The exit status is 1
if a run fails or two checksums differ; a missed target does not change it.
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import median

from . import collectors
from .cases import CACHE, MALLOCS
from .runner import warm_memory
from .tables import markdown, number

TIMEOUT_SECONDS = 300

Program = tuple[str, str]  # what follows "bench-" in its name, and its workload


@dataclass(frozen=True)
class Comparison:
    name: str
    own: Program
    peers: tuple[Program, ...]  # the best of them counts
    limit: float
    threads: int = 1
    figure: str = "wall_s"


def comparisons() -> list[Comparison]:
    listed = [
        Comparison(f"table, {reads}% reads", ("table-riffle", f"reads-{reads}"),
                   (("table-urcu", f"reads-{reads}"), ("table-ck", f"reads-{reads}")),
                   1, threads, "timed_s")
        for reads in (90, 50) for threads in (1, 2)
    ]
    fixed, movable = ("probes", "lru-fixed"), (("probes", "lru-movable"),)
    listed += [
        Comparison("LRU, fixed against movable", fixed, movable, 1.3),
        Comparison("LRU, fixed against movable", fixed, movable, 1.5, figure="peak_rss_mb"),
        Comparison("finalizers, by type against by object", ("probes", "finalize-type"),
                   (("probes", "finalize-each"),), 1, figure="operation_ns"),
    ]
    for workload in ("trees", "cache"):
        own = ("cpp-riffle", workload)
        for threads in (1, 2):
            listed += [
                Comparison(f"C++ {workload} against C", own, (("riffle", workload),), 1.05,
                           threads),
                Comparison(f"C++ {workload} against shared_ptr", own,
                           tuple((f"cpp-{name}", workload) for name in MALLOCS), 1, threads),
                Comparison(f"C++ {workload} against gc_cpp", own, (("cpp-boehm", workload),), 1,
                           threads),
            ]
    on_malloc = tuple((f"cpp-{name}", "documents") for name in MALLOCS)
    return listed + [
        Comparison("C++ documents against shared_ptr", ("cpp-riffle", "documents"), on_malloc,
                   limit, threads, figure)
        for threads in (1, 2) for figure, limit in (("cpu_s", 1.3), ("peak_rss_mb", 2))
    ]


def run(build: Path, program: Program, threads: int) -> dict[str, float]:
    """Only Boehm gets the workload's budget, without which it is much slower."""
    name, workload = program
    budget = [] if name.endswith("boehm") else ["--heap-mb", "0"]
    command = [str(build / f"bench/bench-{name}"), workload, "--threads", str(threads), *budget]
    huge_pages = dict(setting.split("=", 1) for setting in collectors.HUGE_PAGES.values())
    warm_memory(CACHE)
    output = subprocess.check_output(command, env=os.environ | huge_pages, timeout=TIMEOUT_SECONDS)
    report: dict[str, float] = json.loads(output)
    return report


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench features", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="*", help="of the comparisons' names")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=3, metavar="N")
    parser.add_argument("--build-dir", type=Path, metavar="DIR", help="a finished CMake build")
    options = parser.parse_args()
    chosen = [each for each in comparisons() if fnmatchcase(each.name, options.pattern)]
    if not chosen:
        parser.error(f"no comparison is called '{options.pattern}'")
    build = options.build_dir or collectors.build_release(["mimalloc"], None)

    reports: dict[tuple[Program, int], list[dict[str, float]]] = {
        (program, each.threads): [] for each in chosen for program in (each.own, *each.peers)
        if (build / f"bench/bench-{program[0]}").exists()
    }
    for _ in range(options.rounds):
        for (program, threads), runs in reports.items():
            print(f"Running {' '.join(program)} on {threads}", file=sys.stderr)
            runs.append(run(build, program, threads))

    rows = []
    for each in chosen:
        ran = {program: reports[program, each.threads] for program in (each.own, *each.peers)
               if (program, each.threads) in reports}
        if len({report["checksum"] for runs in ran.values() for report in runs}) != 1:
            sys.exit(f"bench: the checksums of '{each.name}' differ")
        medians = {program: median(report[each.figure] for report in runs)
                   for program, runs in ran.items()}
        own = medians.pop(each.own)
        if medians:
            best = min(medians, key=lambda program: medians[program])
            ratio = own / medians[best]
            rows.append([each.name, str(each.threads), each.figure, number(own),
                         f"{number(medians[best])} ({best[0]})", f"{ratio:.2f}", f"{each.limit:g}",
                         "met" if ratio <= each.limit else "**missed**"])
    header = ["", "Threads", "Figure", "Riffle", "Best peer", "Ratio", "Target", "Verdict"]
    print(markdown(f"Medians of {options.rounds} interleaved rounds", header, rows), end="")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.SubprocessError) as error:
        sys.exit(f"bench: {error}")
