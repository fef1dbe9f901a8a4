"""Draws latency by percentile, time against heap size, and the option headroom, with gnuplot."""

import statistics
import subprocess
import sys
from pathlib import Path

from . import cases
from .collectors import LABELS
from .results import Results

Curves = dict[str, list[tuple[float, float]]]

# From Okabe and Ito's palette and Paul Tol's, which were made for colour-blind readers.
COLOURS = {
    "riffle": "#D55E00",
    "no-options": "#882255",
    "tcmalloc": "#000000",
    "mimalloc": "#332288",
    "jemalloc": "#999933",
    "boehm": "#999999",
    "zgc": "#0072B2",
    "shenandoah": "#56B4E9",
    "genshen": "#009E73",
    "g1": "#E69F00",
    "go": "#CC79A7",
}

COMMON = """
set terminal svg size 860,460 font "sans-serif,13" background "white"
set key outside right top reverse Left
set grid linecolor "#dddddd" linetype 1
set border 3
set tics nomirror
"""

LATENCY = """
set title "serve: latency at 100,000 requests a second"
set xlabel "Percentile"
set xrange [0.3:6]
set xtics ("50" 0.3, "90" 1, "99" 2, "99.9" 3, "99.99" 4, "99.999" 5, "99.9999" 6)
set logscale y
set ytics ("1 µs" 1, "10 µs" 1e1, "100 µs" 1e2, "1 ms" 1e3, "10 ms" 1e4, "100 ms" 1e5, "1 s" 1e6)
"""

HEAP_SIZE = """
set title "cache: time against heap size"
set xlabel "Heap budget, MB"
set ylabel "Wall time, s"
set xtics 256
set yrange [0:*]
"""

HEADROOM = """
set title "From left to right, headroom is 50%, 100%, 200% and 400%"
set xlabel "Peak RSS, against 100%"
set ylabel "CPU time, against 100%"
"""

WORKLOAD_COLOURS = {
    "cache": "#D55E00", "window": "#0072B2", "sessions": "#009E73", "broker": "#332288",
}


def headroom_curves(results: Results) -> Curves:
    def figures(case: cases.Case) -> tuple[float, float]:
        return (results.median(case, "peak_rss_mb", "no-options"),
                results.median(case, "cpu_s", "no-options"))

    curves: Curves = {}
    measured = [case for case in cases.HEADROOMS if results.has(case, "cpu_s", "no-options")]
    for usual in (case for case in measured if case.headroom == 100):
        points = [figures(case) for case in measured if case.workload == usual.workload]
        rss, cpu = figures(usual)
        curves[usual.workload] = [(x / rss, y / cpu) for x, y in points]
    return curves


def latency_curves(results: Results) -> Curves:
    curves = {}
    for name in cases.EVERYONE:
        if results.has(cases.SERVE, "max_us", name):
            rounds = [run.us_by_nines for run in results.of(cases.SERVE, name)]
            curves[name] = [
                (points[0][0], statistics.median(us for _, us in points)) for points in zip(*rounds)
            ]
    return curves


def heap_size_curves(results: Results) -> Curves:
    curves: Curves = {}
    for name in cases.EVERYONE:
        for case in sorted(cases.HEAPS, key=lambda case: case.heap_mb):
            measured = case if name in case.collectors else cases.CACHE
            if results.has(measured, "wall_s", name):
                seconds = results.median(measured, "wall_s", name)
                curves.setdefault(name, []).append((case.heap_mb, seconds))
    return curves


def draw(path: Path, settings: str, style: str, curves: Curves) -> None:
    if not curves:
        print(f"Nothing was measured for {path}", file=sys.stderr)
        return
    script = COMMON + settings
    for name, points in curves.items():
        script += f"${name} << END\n" + "".join(f"{x} {y}\n" for x, y in points) + "END\n"
    script += "plot " + ", ".join(
        f'${name} with {style} linecolor "{(COLOURS | WORKLOAD_COLOURS)[name]}" '
        f'linewidth {3.5 if name in cases.BOTH_RIFFLES else 1.5} title "{LABELS.get(name, name)}"'
        for name in curves
    )
    svg = subprocess.run(["gnuplot"], input=script.encode(), stdout=subprocess.PIPE, check=True)
    path.write_bytes(svg.stdout)
    print(f"Wrote {path}", file=sys.stderr)


def draw_all(results: Results, directory: Path) -> None:
    draw(directory / "latency.svg", LATENCY, "lines", latency_curves(results))
    points = "linespoints pointtype 7 pointsize 0.5"
    draw(directory / "heap-size.svg", HEAP_SIZE, points, heap_size_curves(results))
    draw(directory / "headroom.svg", HEADROOM, points, headroom_curves(results))
