"""Runs the cases, one process at a time.

A machine's speed drifts over minutes. So a round takes one case through every collector before it
moves on, and each round starts with another collector.
"""

import json
import math
import mmap
import os
import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from .cases import BOTH_RIFFLES, LIVE, WITHOUT_BUDGET, Case
from .collectors import LABELS, Launcher
from .results import Results, Run

TIMEOUT_S = 300
EXIT_OUT_OF_MEMORY = 3
MOST_WARMED_MB = 1536
# Linux tells a hypervisor of free memory two seconds after it was freed.
COOLING_S = 5

OUT_OF_MEMORY = "out of memory"
TIMED_OUT = "timed out"
WRONG_CHECKSUM = "wrong checksum"
CRASHED = "crashed"


def is_error(run: Run) -> bool:
    """For a peer, a budget that is too small is a result like any other."""
    excused = run.collector not in BOTH_RIFFLES and run.failure in (OUT_OF_MEMORY, TIMED_OUT)
    return bool(run.failure) and not excused


def schedule(cases: list[Case], collectors: list[str], rounds: int) -> list[tuple[Case, str]]:
    steps = []
    for number in range(rounds):
        first = number % len(collectors)
        order = collectors[first:] + collectors[:first]
        for case in cases:
            if number == 0 or not case.once:
                steps += [(case, name) for name in order if case.runs_on(name)]
    return steps


def available_mb() -> int:
    match = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    return int(match[1]) // 1024 if match else sys.maxsize


def warm_memory(case: Case) -> None:
    """Touches and frees the budget, in small pages and in huge ones.

    A virtual machine may hand memory that has been free for seconds back to its host, and the next
    touch then costs many times a page fault. Without this, a run's time would depend on how much
    the run before it happened to free.
    """
    size = min(case.heap_mb or MOST_WARMED_MB, MOST_WARMED_MB) * 9 // 8 << 20
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_POPULATE):
        with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as huge:
            huge.madvise(mmap.MADV_HUGEPAGE)
            huge[::mmap.PAGESIZE] = bytes(size // mmap.PAGESIZE)


def parse(line: str, run: Run) -> Run:
    report = json.loads(line)
    del report["workload"]
    run.checksum = report.pop("checksum")
    run.us_by_nines = [(nines, us) for nines, us in report.pop("us_by_nines", [])]
    run.figures = report
    return run


def run_once(case: Case, collector: str, launcher: Launcher) -> Run:
    if collector in WITHOUT_BUDGET:
        case = replace(case, heap_mb=0)
    command = launcher(case) + case.arguments()
    if case.one_cpu:
        command = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *command]
    environment = os.environ | ({"RIFFLE_WORKERS": str(case.workers)} if case.workers else {})
    if case.headroom:
        environment["RIFFLE_HEADROOM"] = str(case.headroom)
    try:
        result = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, text=True, timeout=TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        return Run(case.name, collector, TIMED_OUT)
    if result.returncode == EXIT_OUT_OF_MEMORY:
        return Run(case.name, collector, OUT_OF_MEMORY)
    # A collector's log may share the output.
    reports = [line for line in result.stdout.splitlines() if line.startswith("{")]
    if result.returncode != 0 or not reports:
        print(f"status {result.returncode} from {' '.join(command)}", file=sys.stderr)
        return Run(case.name, collector, CRASHED)
    return parse(reports[-1], Run(case.name, collector))


def check_checksum(run: Run, case: Case, results: Results) -> None:
    expected = case.checksum
    if expected is None:
        earlier = (other for other in results.runs if other.case == case.name and not other.failure)
        expected = next(earlier, run).checksum
    if not run.failure and run.checksum != expected:
        print(f"checksum {run.checksum}, expected {expected}", file=sys.stderr)
        run.failure = WRONG_CHECKSUM


def reason_to_skip(case: Case, collector: str, results: Results) -> str:
    if results.failure(case, collector):
        return "it has failed already"
    if case.heap_over_live and not results.has(LIVE, "live_mb"):
        return "the live data was not measured"
    if case.heap_mb > available_mb():
        return f"it needs {case.heap_mb} MB of free memory"
    return ""


def run_all(cases: list[Case], launchers: dict[str, Launcher], rounds: int, out: Results) -> None:
    """Adds each run to `out` as it ends, so that an interruption keeps what there is."""
    steps = schedule(cases, list(launchers), rounds)
    start = time.monotonic()
    for number, (case, collector) in enumerate(steps, 1):
        minutes, seconds = divmod(int(time.monotonic() - start), 60)
        progress = f"[{number:3}/{len(steps)} {minutes:2}:{seconds:02}]"
        print(f"{progress} {case.name:30}{LABELS[collector]:22}", end="", file=sys.stderr)
        sys.stderr.flush()
        if reason := reason_to_skip(case, collector, out):
            print(f"skipped: {reason}", file=sys.stderr)
            continue
        if case.heap_over_live:
            live_mb = out.median(LIVE, "live_mb")
            case = replace(case, heap_mb=math.ceil(case.heap_over_live * live_mb))
        if case.cold:
            time.sleep(COOLING_S)
        else:
            warm_memory(case)
        run = run_once(case, collector, launchers[collector])
        check_checksum(run, case, out)
        out.runs.append(run)
        print(run.failure or f"{run.figures['wall_s']:6.2f} s", file=sys.stderr)
