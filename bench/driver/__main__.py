"""Measures Riffle against its peers, and prints Markdown tables. Progress goes to stderr.

suites:
  standard  trees, cache, window, sessions, broker, sidecar, interpreter, serve and fragment
  stress    larson, persistent, handoff, humongous, foreign and crowd, on the collectors for C
  one-cpu   seven of those, with the whole process confined to one CPU
  cold      trees, cache and window on memory that has lain idle, beside warmed runs
  threads   five workloads with 1, 2, 4, ... threads, up to the machine's cores
  probes    Riffle alone: handshakes, young and full collections, tight and large heaps, footprint
  heaps     cache at five heap sizes
  headroom  four workloads at four settings of that option

The collector `riffle` has each workload's budget as its max_heap, and `no-options` is Riffle with
no options. mimalloc runs if micromamba is on the PATH, the HotSpot collectors if JDK 25 or later
is, and Go if it is. RIFFLE_* flags in the environment apply. The exit status is 1 after a wrong
checksum, a crash or any failure of Riffle; a missed target does not change it.

`scripts/bench cost` is a suite with options of its own: what garbage costs beside old things. So is
`scripts/bench features`: the table, fixed objects, finalizers and C++.

examples:
  scripts/bench --baseline a7cd2e4 --suites standard --workloads trees,cache --collectors riffle
  scripts/bench --workloads foreign --collectors riffle,no-options,tcmalloc,mimalloc,jemalloc
  scripts/bench --case 'cache, 2 threads' --case '*, cold' --rounds 1
"""

import argparse
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from . import cases, collectors, plots, runner, tables, targets
from .results import Results

DEFAULT_ROUNDS = 3
EXIT_INTERRUPTED = 130


def names_from(known: Iterable[str]) -> Callable[[str], list[str]]:
    choices = list(dict.fromkeys(known))

    def parse(text: str) -> list[str]:
        names = text.split(",")
        for name in names:
            if name not in choices:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(choices)}")
        return names

    return parse


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    workloads = (case.workload for suite in cases.SUITES.values() for case in suite)
    add = parser.add_argument
    add("--suites", type=names_from(cases.SUITES), metavar="A,B",
        help="default: all but the last two")
    add("--workloads", type=names_from(workloads), metavar="A,B", default=[],
        help="only these, of those in the suites")
    add("--case", action="append", dest="patterns", metavar="NAME", default=[],
        help="only this case, besides any --workloads; may be repeated, and may hold * and ?")
    add("--list", action="store_true", help="print the chosen cases and who runs them, and stop")
    add("--collectors", type=names_from(cases.EVERYONE), metavar="A,B",
        help=f"default: {','.join(cases.EVERYONE)}")
    add("--baseline", metavar="COMMIT",
        help="also run Riffle's workloads on the library of this commit")
    add("--rounds", type=positive, metavar="N", help=f"default: {DEFAULT_ROUNDS}")
    add("--quick", action="store_true",
        help="a smoke test: one round of a tenth of the work, in C only,\n"
             "without the crowd of 1,000 threads")
    add("--plots", type=Path, metavar="DIR", help="draw SVG plots of what has run")
    add("--json", type=Path, metavar="FILE", help="also write every run's figures")
    add("--from", type=Path, nargs="+", dest="saved", metavar="FILE",
        help="run nothing, and report on what --json wrote")
    add("--build-dir", type=Path, metavar="DIR", help="use this finished CMake build as it is")
    options = parser.parse_args()

    if options.baseline and options.build_dir:
        parser.error("--baseline has to build, so it does not go with --build-dir")
    shrinkable = ["standard", "stress"]
    if options.quick and (options.plots or set(options.suites or []) - set(shrinkable)):
        parser.error("--quick goes with the suites standard and stress only, and draws no plots")
    plotted = ["heaps", "headroom"]
    usual = shrinkable if options.quick else [name for name in cases.SUITES if name not in plotted]
    options.suites = options.suites or usual + (plotted if options.plots else [])
    options.collectors = options.collectors or list(cases.IN_C if options.quick else cases.EVERYONE)
    if options.baseline:
        baselines = [old for new, old in cases.BASELINE_OF.items() if new in options.collectors]
        if not baselines:
            parser.error("--baseline needs riffle or no-options among the collectors")
        options.collectors += baselines
    for pattern in options.patterns:
        if not cases.select(options.suites, [], [pattern]):
            parser.error(f"no case of these suites is called '{pattern}'; --list gives their names")
    options.rounds = options.rounds or (1 if options.quick else DEFAULT_ROUNDS)
    return options


def introduction(
    options: argparse.Namespace, chosen: list[cases.Case], skipped: dict[str, str]
) -> str:
    rounds = options.rounds
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{cases.CORES} cores of {model[1] if model else os.uname().machine}"
    method = f"Medians of {rounds} interleaved rounds" if rounds > 1 else "One round"
    lines = [f"{method} on {machine}.", "In brackets after a figure: Riffle's over that peer's."]
    if rounds > 1:
        lines.append("In brackets after a ratio: its lowest and highest within a round.")
    if options.baseline:
        lines.append(f"The baseline is {options.baseline}.")
    if rounds > 1 and (single := [case.name for case in chosen if case.once]):
        lines.append(f"Run only once: {'; '.join(single)}.")
    if flags := [f"{key}={value}" for key, value in os.environ.items() if key[:7] == "RIFFLE_"]:
        lines.append(f"With {' '.join(flags)}.")
    lines += [f"Skipped {collectors.LABELS[name]}: {reason}." for name, reason in skipped.items()]
    return "\n".join(lines) + "\n"


def list_cases(chosen: list[cases.Case], names: list[str]) -> None:
    for case in chosen:
        if runners := [name for name in names if case.runs_on(name)]:
            print(f"{case.name:30}{','.join(runners)}")


def report(options: argparse.Namespace, chosen: list[cases.Case], results: Results) -> bool:
    """Gives whether all runs were free of errors."""
    print(tables.render(results, chosen), end="")
    if not options.quick:
        print(targets.render(results), end="")
    if options.json:
        results.save(options.json)
    if options.plots:
        plots.draw_all(results, options.plots)
    errors = list(filter(runner.is_error, results.runs))
    for run in errors:
        print(f"bench: {run.case} on {run.collector}: {run.failure}", file=sys.stderr)
    return not errors


def main() -> int:
    options = parse_options()
    chosen = cases.select(options.suites, options.workloads, options.patterns)
    if options.quick:
        chosen = [cases.shrink(case) for case in chosen if case != cases.CROWD_1000]
    if options.list:
        list_cases(chosen, options.collectors)
        return 0
    # Whatever could fail at the end should fail before the runs.
    if options.json:
        options.json.touch()
    if options.plots:
        options.plots.mkdir(parents=True, exist_ok=True)
        if not shutil.which("gnuplot"):
            collectors.need_packages(["gnuplot-nox"])
    if options.saved:
        return 0 if report(options, chosen, Results.load(options.saved)) else 1

    build = options.build_dir or collectors.build_release(options.collectors, options.baseline)
    ready = collectors.prepare(options.collectors, build.resolve())
    for name, reason in ready.skipped.items():
        print(f"Skipping {collectors.LABELS[name]}: {reason}", file=sys.stderr)
    if not any(case.runs_on(name) for case in chosen for name in ready.launchers):
        sys.exit("bench: this selection leaves nothing to run")

    results = Results()
    status = 0
    try:
        runner.run_all(chosen, ready.launchers, options.rounds, results)
    except KeyboardInterrupt:
        print("interrupted; these are the results so far", file=sys.stderr)
        status = EXIT_INTERRUPTED

    print(introduction(options, chosen, ready.skipped))
    succeeded = report(options, chosen, results)
    return status or (0 if succeeded else 1)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(f"bench: {error}")
