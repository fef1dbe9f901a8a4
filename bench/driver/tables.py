"""The medians, as Markdown tables."""

import math

from .cases import ANY_RIFFLE, BASELINE_OF, BOTH_RIFFLES, THREADS, Case
from .collectors import LABELS
from .results import Results, divide

Row = tuple[str, Case, str]  # a label, a case and a figure

RATIOS = ["Best malloc", "Riffle / best malloc", "No options / best malloc", "Riffle / baseline",
          "No options / baseline's"]

LATENCIES = {"p50": "p50_us", "p99": "p99_us", "p99.9": "p99.9_us", "p99.99": "p99.99_us",
             "max": "max_us"}

STATISTICS = {
    "Concurrent": "concurrent_cycles",
    "of which young": "young_cycles",
    "Degenerated": "degenerated_cycles",
    "Full": "full_cycles",
    "While timed": "timed_collections",
    "Handshakes": "handshakes",
    "Mean handshake, µs": "mean_handshake_us",
    "Max handshake, µs": "max_handshake_us",
    "Stragglers": "stragglers",
    "Pauses": "pauses",
    "Paused, ms": "pause_ms",
    "Max pause, µs": "max_pause_us",
    "Stalled, ms": "stall_ms",
    "Max stall, µs": "max_stall_us",
    "Live, MB": "live_mb",
    "Committed, MB": "committed_mb",
}

PROBE_FIGURES = {
    "Mean handshake, µs": "steady_handshake_us",
    "Mean young cycle, µs": "young_cycle_us",
    "Full collection, ms": "full_ms",
    "One operation, ns": "operation_ns",
    **{
        f"{label}, {kind}, ns": f"{kind}_{figure}_ns"
        for label, figure in (("Push and pop", "push"), ("A slot's share of a cycle", "trace"))
        for kind in ("wide", "tagged", "conservative", "registered")
    },
}


def number(value: float) -> str:
    """Three significant digits, or all of the whole part, with no exponent."""
    if not math.isfinite(value) or value == int(value):
        return f"{value:,.0f}"
    decimals = min(max(2 - math.floor(math.log10(abs(value))), 0), 4)
    return f"{value:,.{decimals}f}"


def markdown(title: str, header: list[str], rows: list[list[str]]) -> str:
    """Padded so that it also reads well in a terminal. Empty if there are no rows."""
    if not rows:
        return ""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows)]
    lines = [header, ["-" * width for width in widths], *rows]
    padded = (" | ".join(map(str.ljust, line, widths)) for line in lines)
    return f"## {title}\n\n" + "".join(f"| {line} |\n" for line in padded) + "\n"


def without_empty_columns(title: str, header: list[str], rows: list[list[str]]) -> str:
    """Also leaves out the rows that have nothing but a label."""
    rows = [row for row in rows if any(row[1:])]
    columns = [column for column in zip(header, *rows) if any(column[1:])]
    lines = [list(line) for line in zip(*columns)]
    return markdown(title, lines[0], lines[1:]) if lines else ""


def cell(results: Results, case: Case, figure: str, collector: str) -> str:
    if not results.has(case, figure, collector):
        return results.failure(case, collector)
    value = results.median(case, figure, collector)
    if collector in ANY_RIFFLE or not results.has(case, figure) or value == 0:
        return number(value)
    return f"{number(value)} ({results.median(case, figure) / value:.2f})"


def ratio(results: Results, case: Case, figure: str, own: str, other: str | None) -> str:
    """Of the medians. The lowest and the highest ratio within a round show how noisy it is."""
    if not other or not all(results.has(case, figure, name) for name in (own, other)):
        return ""
    rounds = zip(results.values(case, figure, own), results.values(case, figure, other))
    ratios = [divide(*pair) for pair in rounds]
    spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" if len(ratios) > 1 else ""
    medians = results.median(case, figure, own), results.median(case, figure, other)
    return f"{divide(*medians):.2f}{spread}"


def ratio_row(results: Results, case: Case, figure: str) -> list[str]:
    best = results.best_malloc(case, figure)
    to_malloc = [ratio(results, case, figure, own, best) for own in BOTH_RIFFLES]
    to_baseline = [ratio(results, case, figure, own, BASELINE_OF[own]) for own in BOTH_RIFFLES]
    return [LABELS[best] if best and any(to_malloc) else "", *to_malloc, *to_baseline]


def comparison(title: str, results: Results, rows: list[Row]) -> str:
    """The figures of the collectors that ran, and then Riffle's ratios."""
    figures = [
        [label, *(cell(results, case, figure, name) for name in LABELS)]
        for label, case, figure in rows
    ]
    ratios = [[label, *ratio_row(results, case, figure)] for label, case, figure in rows]
    return without_empty_columns(title, ["", *LABELS.values()], figures) + without_empty_columns(
        f"{title}: ratios", ["", *RATIOS], ratios
    )


def speed_ups(results: Results, cases: list[Case]) -> str:
    """For each case of the thread sweep, the time of one thread over its own."""

    def speed_up(case: Case, single: Case, name: str) -> str:
        if not all(results.has(each, "wall_s", name) for each in (case, single)):
            return ""
        times = results.median(single, "wall_s", name), results.median(case, "wall_s", name)
        return f"{divide(*times):.2f}"

    swept = [case for case in cases if case.name in {each.name for each in THREADS}]
    rows = [
        [case.name, *(speed_up(case, single, name) for name in LABELS)]
        for single in swept if single.threads == 1
        for case in swept if case.threads > 1 and case.workload == single.workload
    ]
    return without_empty_columns("Speed against one thread", ["", *LABELS.values()], rows)


def statistics(results: Results, cases: list[Case], collector: str) -> str:
    rows = [
        [case.name, *(cell(results, case, figure, collector) for figure in STATISTICS.values())]
        for case in cases
        if results.has(case, "pauses", collector)
    ]
    return without_empty_columns(f"Collections: {LABELS[collector]}", ["", *STATISTICS], rows)


def probe_figures(results: Results, cases: list[Case]) -> str:
    """The figures that the targets compare."""
    rows = [
        [case.name, label, cell(results, case, figure, "riffle")]
        for case in cases
        for label, figure in PROBE_FIGURES.items()
        if case.is_probe and results.has(case, figure)
    ]
    return markdown("Probes", ["", "Figure", "Median"], rows)


def render(results: Results, cases: list[Case]) -> str:
    compared = [case for case in cases if not case.is_probe]
    paced = [case for case in compared if case.workload in ("serve", "foreign")]
    fragment = [case for case in compared if case.workload == "fragment"]
    # The length of a paced case is set by its clock, and HotSpot's `fragment` includes a wait.
    timed = [case for case in compared if case not in paced + fragment]

    def rows(chosen: list[Case], figure: str) -> list[Row]:
        return [(case.name, case, figure) for case in chosen]

    def latencies(case: Case) -> str:
        percentiles = [(label, case, figure) for label, figure in LATENCIES.items()]
        return comparison(f"Latency of {case.name}, µs", results, percentiles)

    return (
        comparison("Wall time, s", results, rows(timed, "wall_s"))
        + speed_ups(results, timed)
        + comparison("CPU time, s", results, rows(timed, "cpu_s"))
        + comparison("Peak RSS, MB", results, rows(compared, "peak_rss_mb"))
        + comparison("RSS after a trim, MB", results, rows(fragment, "trimmed_rss_mb"))
        + "".join(map(latencies, paced))
        + probe_figures(results, cases)
        + "".join(statistics(results, cases, name) for name in ANY_RIFFLE)
    )
