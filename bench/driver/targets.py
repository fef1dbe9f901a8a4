"""Riffle's targets for speed and memory, each judged from the results of this run alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from . import cases, instructions
from .cases import Case
from .collectors import LABELS
from .results import NotMeasured, Results, divide
from .tables import markdown, number

CONCURRENT_PEERS = ("zgc", "shenandoah", "genshen", "go", "boehm")

# The "fixed few MB" of the collector's own memory: its code, stacks and tables.
FIXED_OVERHEAD_MB = 4

WITHOUT_OPTIONS = [
    *(cases.TREES, cases.TREES_2, cases.CACHE, cases.CACHE_2, cases.WINDOW),
    *(cases.LARSON, cases.LARSON_2, cases.SESSIONS, cases.SESSIONS_2),
    *(cases.PERSISTENT, cases.PERSISTENT_2),
    *(cases.BROKER, cases.BROKER_2, cases.SIDECAR, cases.SIDECAR_2),
]

# The workloads that are not here are small, and are judged by a difference.
RSS_RATIOS = {
    "cache": 1.7, "window": 1.7, "broker": 1.8, "sessions": 2.2, "trees": 2.2, "persistent": 2.2
}

CPU_RATIOS = {
    "trees": 0.95, "cache": 0.95, "sidecar": 0.95, "window": 1.2, "sessions": 1.4, "larson": 1.4,
    "broker": 1.5, "interpreter": 1.15,
}

Measure = Callable[[Results], float]


@dataclass(frozen=True)
class Target:
    name: str
    measure: Measure
    limit: float
    unit: str = "×"
    at_least: bool = False

    def is_met(self, value: float) -> bool:
        return value >= self.limit if self.at_least else value <= self.limit


def median(case: Case, figure: str, of: str = "riffle") -> Measure:
    return lambda results: results.median(case, figure, of)


def over_case(case: Case, base: Case, figure: str) -> Measure:
    return lambda results: divide(results.median(case, figure), results.median(base, figure))


def over_peers(case: Case, figure: str, *peers: str, of: str = "riffle") -> Measure:
    """Riffle's figure over the best of the peers'. Each of them must have run."""

    def measure(results: Results) -> float:
        own = results.median(case, figure, of)
        finished = [peer for peer in peers if results.has(case, figure, peer)]
        if not finished or not all(results.of(case, peer) for peer in peers):
            raise NotMeasured
        return divide(own, min(results.median(case, figure, peer) for peer in finished))

    return measure


def total(chosen: list[Case], *figures: str) -> Measure:
    """A sum over all rounds: a median would hide an event that happens now and then."""
    return lambda results: sum(
        sum(results.values(case, figure)) for case in chosen for figure in figures
    )


def subject(case: Case, of: str) -> str:
    return f"{case.name}, no options" if of == "no-options" else case.name


def against(
    case: Case, what: str, figure: str, peer: str, limit: float, of: str = "riffle"
) -> Target:
    name = f"{subject(case, of)}: {what} against {LABELS[peer]}"
    return Target(name, over_peers(case, figure, peer, of=of), limit)


def against_best_malloc(case: Case, what: str, figure: str, of: str, limit: float) -> Target:
    name = f"{subject(case, of)}: {what} against the best malloc"
    return Target(name, over_peers(case, figure, *cases.MALLOCS, of=of), limit)


def own_memory_percent(results: Results) -> float:
    own_mb = results.median(cases.OVERHEAD, "own_mb") - FIXED_OVERHEAD_MB
    return 100 * divide(own_mb, results.median(cases.OVERHEAD, "peak_committed_mb"))


def rss_beyond_malloc(case: Case) -> Measure:
    own = median(case, "peak_rss_mb", "no-options")
    ratio = over_peers(case, "peak_rss_mb", *cases.MALLOCS, of="no-options")
    return lambda results: own(results) - divide(own(results), ratio(results))


def degenerated_percent(results: Results) -> float:
    stopped = total([cases.REPLACE], "degenerated_cycles", "full_cycles")(results)
    return 100 * divide(stopped, stopped + total([cases.REPLACE], "concurrent_cycles")(results))


def without_options() -> Iterator[Target]:
    for case in (*WITHOUT_OPTIONS, cases.INTERPRETER):
        if case.workload in CPU_RATIOS:
            limit = CPU_RATIOS[case.workload]
            yield against_best_malloc(case, "CPU time", "cpu_s", "no-options", limit)
    for peer in ("boehm", "g1"):
        for case in WITHOUT_OPTIONS:
            if case.workload != "trees" and case.runs_on(peer):
                yield against(case, "time", "wall_s", peer, 1, of="no-options")


def throughput() -> Iterator[Target]:
    four = [cases.TREES, cases.TREES_2, cases.CACHE, cases.CACHE_2]
    for case in (cases.TREES, cases.CACHE, cases.WINDOW):
        yield against(case, "time", "wall_s", "boehm", 1)
    for case in (cases.TREES, cases.CACHE):
        yield against(case, "time", "wall_s", "tcmalloc", 1)
    for case in (cases.TREES_2, cases.CACHE_2, cases.WINDOW):
        yield against(case, "time", "wall_s", "tcmalloc", 1.2)
    for case in four:
        name = f"{case.name}: time against the best of ZGC, Shenandoahs, Go, Boehm"
        yield Target(name, over_peers(case, "wall_s", *CONCURRENT_PEERS), 0.8)
    for case in four:
        yield against(case, "CPU time", "cpu_s", "zgc", 1)
    for case in (cases.SESSIONS, cases.SESSIONS_2):
        yield against(case, "time", "wall_s", "zgc", 1)
    stops = total([*four, cases.WINDOW], "degenerated_cycles", "full_cycles")
    yield Target("trees, cache, window: degenerated or full collections", stops, 0, "")
    yield Target("Inline allocation: instructions", lambda _: instructions.allocation(), 12, "")
    yield Target("Load barrier: instructions added",
                 lambda _: instructions.added_by_load_barrier(), 3, "")
    yield Target("Full collection of 400 MB: speed with 2 workers against 1",
                 over_case(cases.FULL_1, cases.FULL_2, "full_ms"), 1.7, at_least=True)


def latency() -> Iterator[Target]:
    yield against(cases.SERVE, "p99.9", "p99.9_us", "boehm", 1 / 20)
    yield against(cases.SERVE, "p99.9", "p99.9_us", "zgc", 1)
    yield against(cases.SERVE, "maximum", "max_us", "zgc", 1)
    yield against_best_malloc(cases.SERVE, "p99.9", "p99.9_us", "riffle", 1.5)
    for name in cases.BOTH_RIFFLES:
        yield against_best_malloc(cases.FOREIGN, "p99.9", "p99.9_us", name, 2)
    yield Target("serve: degenerated or full collections",
                 total([cases.SERVE], "degenerated_cycles", "full_cycles"), 0, "")
    yield Target("serve: p99.9 back to normal after 5 s of overload",
                 median(cases.OVERLOAD, "recovery_s"), 2, " s")
    for case in (cases.SERVE, cases.FOREIGN):
        yield Target(f"{case.name}: global pauses", total([case], "pauses"), 0, "")
    held = "steady_handshake_us"
    yield Target("Mean handshake with 400 MB live", median(cases.PAUSES, held), 250, " µs")
    yield Target("Mean handshake with 4 GB live against 400 MB",
                 over_case(cases.PAUSES_LARGE, cases.PAUSES, held), 2)
    yield Target("Mean handshake with 2,000 parked threads against none",
                 over_case(cases.PARKED, cases.PAUSES, held), 2)
    yield Target("Mean handshake with 10,000 parked fibers against none",
                 over_case(cases.FIBERS, cases.PAUSES, held), 2)
    # "No longer", with room for noise: an unbroken copy would take a thousand times as long.
    yield Target("Mean handshake beside 256 MB allocations and copies against beside a spin",
                 over_case(cases.BESIDE_BULK, cases.BESIDE_SPIN, held), 2)


def scaling() -> Iterator[Target]:
    tight = "cache in 1.5 times its live data"
    yield Target(f"{tight}: full collections", total([cases.CACHE_TIGHT], "full_cycles"), 0, "")
    yield Target(f"{tight}: time against 1024 MB",
                 over_case(cases.CACHE_TIGHT, cases.CACHE, "wall_s"), 1.5)
    for what, figure in (("time per request", "request_us"), ("handshake", "mean_handshake_us")):
        yield Target(f"cache with 10 times the table and heap: {what}",
                     over_case(cases.CACHE_LARGE, cases.CACHE, figure), 1.5)
    yield Target("Random replacement in 1.2 times the live data: degenerated or full collections",
                 degenerated_percent, 2, "%")
    yield Target("cache with 4 GB live in 6 GB: degenerated or full collections",
                 total([cases.CACHE_4_GB], "degenerated_cycles", "full_cycles"), 0, "")
    yield Target("A young cycle with 3 GB old against 30 MB",
                 over_case(cases.YOUNG_LARGE, cases.YOUNG, "young_cycle_us"), 2)
    for one, two in cases.CONTENDED:
        yield Target(f"{one.name}: time of one operation with 2 threads against 1",
                     over_case(two, one, "operation_ns"), 1.2)
    for name in cases.BOTH_RIFFLES:
        yield Target(f"{subject(cases.LOCKS, name)}: taken by 2 threads for each MB",
                     median(cases.LOCKS, "locks_per_mb", name), 1, "")
    for what, figure in (("CPU time", "cpu_s"), ("peak RSS", "peak_rss_mb")):
        yield Target(f"connections: {what} without blocking scopes against with them",
                     over_case(cases.CONNECTIONS, cases.CONNECTIONS_SCOPED, figure), 1.3)
    yield Target("joiner: RSS at the end without a blocking scope against with one",
                 over_case(cases.JOINER, cases.JOINER_SCOPED, "end_rss_mb"), 1.2)
    yield Target("cache: time with 16 threads against 2",
                 over_case(cases.CACHE_16, cases.CACHE_2, "wall_s"), 1.25)
    for case in (cases.CROWD_64, cases.CROWD_1000):
        yield Target(f"{case.name}: global pauses", total([case], "pauses"), 0, "")
        yield Target(f"{case.name}: degenerated or full collections",
                     total([case], "degenerated_cycles", "full_cycles"), 0, "")


def memory() -> Iterator[Target]:
    yield Target(f"The collector's own memory beyond {FIXED_OVERHEAD_MB} MB, of the committed heap",
                 own_memory_percent, 5, "%")
    yield Target("Committed bytes: distance from the kernel's figure",
                 median(cases.OVERHEAD, "committed_gap_percent"), 10, "%")
    for case in WITHOUT_OPTIONS:
        if case.workload in RSS_RATIOS:
            limit = RSS_RATIOS[case.workload]
            yield against_best_malloc(case, "peak RSS", "peak_rss_mb", "no-options", limit)
        else:
            yield Target(f"{subject(case, 'no-options')}: peak RSS beyond the best malloc's",
                         rss_beyond_malloc(case), 16, " MB")
    yield Target("A small program: peak RSS", median(cases.SMALL, "peak_rss_mb"), 16, " MB")
    yield Target("fragment: RSS after a trim", median(cases.FRAGMENT, "trimmed_rss_mb"), 80, " MB")
    yield Target("Idle after a 1 GB spike: back within twice the live data",
                 median(cases.IDLE, "shrink_s"), 20, " s")
    # "None that can be measured": a thousandth is below what top shows.
    yield Target("Idle from then on: CPU", median(cases.IDLE, "idle_cpu_percent"), 0.1, "%")


def regressions() -> Iterator[Target]:
    for case in (cases.TREES, cases.TREES_2, cases.CACHE, cases.CACHE_2):
        yield against(case, "time", "wall_s", "baseline", 1.05)
    for case in (cases.CROWD_64, cases.CROWD_1000):
        yield against(case, "time", "wall_s", "baseline", 1)
    for case in WITHOUT_OPTIONS:
        yield against(case, "time", "wall_s", "baseline-no-options", 1, of="no-options")


def judge(target: Target, results: Results) -> list[str]:
    goal = f"{'≥' if target.at_least else '≤'} {target.limit:g}{target.unit}"
    try:
        value = target.measure(results)
    except NotMeasured as failure:
        return [target.name, goal, str(failure), "**missed**" if str(failure) else "not measured"]
    verdict = "met" if target.is_met(value) else "**missed**"
    return [target.name, goal, number(value) + target.unit, verdict]


def render(results: Results) -> str:
    chosen = [*without_options(), *throughput(), *latency(), *scaling(), *memory()]
    if any(run.collector in cases.BASELINE_OF.values() for run in results.runs):
        chosen += regressions()
    rows = [judge(target, results) for target in chosen]
    measured = [row for row in rows if row[-1] != "not measured"]
    met = sum(row[-1] == "met" for row in rows)
    table = markdown("Targets", ["Measure", "Target", "Measured", "Verdict"], measured)
    summary = f"{met} of {len(rows)} targets met, {len(measured) - met} missed"
    if len(measured) < len(rows):
        summary += f", {len(rows) - len(measured)} not measured by this selection of runs"
    return f"{table}{summary}.\n"
