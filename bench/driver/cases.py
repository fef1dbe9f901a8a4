"""What is run: each case is a workload with its arguments and the checksum that it must give."""

import os
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

CORES = len(os.sched_getaffinity(0))

# Riffle with the case's budget as max_heap, and with no options.
RIFFLE = ("riffle",)
BOTH_RIFFLES = (*RIFFLE, "no-options")
# The same two on the library of another commit. Each runs wherever its counterpart does.
BASELINE_OF = {"riffle": "baseline", "no-options": "baseline-no-options"}
ANY_RIFFLE = (*BOTH_RIFFLES, *BASELINE_OF.values())

MALLOCS = ("tcmalloc", "mimalloc", "jemalloc")
IN_C = (*BOTH_RIFFLES, *MALLOCS, "boehm")
ON_HOTSPOT = ("zgc", "shenandoah", "genshen", "g1")
EVERYONE = (*IN_C, *ON_HOTSPOT, "go")
WITHOUT_BUDGET = ("no-options", "baseline-no-options", *MALLOCS)


@dataclass(frozen=True)
class Case:
    name: str
    workload: str
    heap_mb: int  # 0 for no budget
    checksum: int | None = None  # None: whatever the first collector gives
    threads: int = 1
    scale: float = 1
    work: float = 1
    collectors: tuple[str, ...] = EVERYONE
    # Sets the budget to this multiple of the live data that the case LIVE measured.
    heap_over_live: float = 0
    # For a figure that hardly varies, or a case that is too long to repeat.
    once: bool = False
    is_probe: bool = False
    workers: int = 0  # Riffle's threads in a pause; 0 for its default
    headroom: int = 0  # Riffle's option, in percent; 0 for its default
    one_cpu: bool = False  # whether the whole process is confined to one
    cold: bool = False  # whether it starts on memory that the machine has left idle

    def runs_on(self, collector: str) -> bool:
        baselines = [BASELINE_OF[name] for name in BASELINE_OF if name in self.collectors]
        return collector in self.collectors or (collector in baselines and not self.is_probe)

    def arguments(self) -> list[str]:
        return [
            self.workload,
            *("--threads", str(self.threads)),
            *("--heap-mb", str(self.heap_mb)),
            *("--scale", str(self.scale)),
            *("--work", str(self.work)),
        ]


def probe(workload: str, heap_mb: int, once: bool = False) -> Case:
    return Case(workload, workload, heap_mb, 0, collectors=RIFFLE, once=once, is_probe=True)


TREES = Case("trees", "trees", 384, 137293567)
TREES_2 = Case("trees, 2 threads", "trees", 384, 137293566, threads=2)
CACHE = Case("cache", "cache", 1024, 6858443468)
CACHE_2 = Case("cache, 2 threads", "cache", 1024, 6857940079, threads=2)
WINDOW = Case("window", "window", 640, 304800000)
SESSIONS = Case("sessions", "sessions", 1024, 1059198140)
SESSIONS_2 = Case("sessions, 2 threads", "sessions", 1024, 1059188840, threads=2)
# Latencies are measured cold. While a hypervisor takes back what warming has freed, it may stop the
# whole machine for tens of milliseconds at a time.
SERVE = Case("serve", "serve", 1024, 4801053174, cold=True)
FRAGMENT = Case("fragment", "fragment", 1024, 16382358, once=True)

BROKER = Case("broker", "broker", 400, 619371090, collectors=IN_C)
BROKER_2 = replace(BROKER, name="broker, 2 threads", checksum=618344410, threads=2)
SIDECAR = Case("sidecar", "sidecar", 32, collectors=IN_C)
SIDECAR_2 = replace(SIDECAR, name="sidecar, 2 threads", threads=2)

INTERPRETER = Case("interpreter", "interpreter", 32, collectors=IN_C)

STANDARD = [
    *(TREES, TREES_2, CACHE, CACHE_2, WINDOW, SESSIONS, SESSIONS_2),
    *(BROKER, BROKER_2, SIDECAR, SIDECAR_2, INTERPRETER, SERVE, FRAGMENT),
]

LARSON = Case("larson", "larson", 256, 1270153987, collectors=IN_C)
LARSON_2 = Case("larson, 2 threads", "larson", 256, 1270247034, threads=2, collectors=IN_C)
PERSISTENT = Case("persistent", "persistent", 128, 15888733, collectors=IN_C)
PERSISTENT_2 = replace(PERSISTENT, name="persistent, 2 threads", checksum=15903874, threads=2)
FOREIGN = Case("foreign", "foreign", 1024, 1943105468, collectors=IN_C, cold=True)
# Three times the 354 MB that stay live.
CROWD_64 = Case("crowd, 64 threads", "crowd", 1063, 13713954452, threads=64, collectors=IN_C)
CROWD_1000 = replace(CROWD_64, name="crowd, 1,000 threads", checksum=13717426079, threads=1000)

STRESS = [
    *(LARSON, LARSON_2, PERSISTENT, PERSISTENT_2),
    Case("handoff, 2 pairs", "handoff", 256, 2080777149, threads=2, collectors=IN_C),
    Case("humongous", "humongous", 1024, 17347, collectors=IN_C),
    *(FOREIGN, CROWD_64, CROWD_1000),
]

# As in a container that has no core to spare for the collector.
ONE_CPU = [
    replace(case, name=f"{case.name}, one CPU", collectors=IN_C, one_cpu=True)
    for case in (TREES, CACHE, WINDOW, SESSIONS, BROKER, SIDECAR, LARSON)
]


def cold(case: Case) -> Case:
    return replace(case, name=f"{case.name}, cold", collectors=IN_C, cold=True)


# Each beside its warmed twin. These runs are short, so the cost of fresh memory shows in them.
COLD = [twin for case in (TREES, TREES_2, CACHE, CACHE_2, WINDOW) for twin in (case, cold(case))]


def thread_counts(cores: int) -> list[int]:
    """The powers of two, and last the number of cores itself."""
    return [1 << power for power in range((cores - 1).bit_length())] + [cores]


def with_threads(case: Case, threads: int) -> Case:
    """The case from an earlier suite if there is one, since its checksum is known."""
    name = f"{case.name}, {threads} threads" if threads > 1 else case.name
    new = replace(case, name=name, checksum=None, threads=threads, collectors=IN_C)
    return next((known for known in STANDARD + STRESS if known.name == name), new)


THREADS = [
    with_threads(case, threads)
    for case in (TREES, CACHE, SESSIONS, LARSON, PERSISTENT)
    for threads in thread_counts(CORES)
]

LIVE = probe("live", 1024, once=True)
CACHE_TIGHT = replace(CACHE, name="cache, tight heap", collectors=RIFFLE, heap_over_live=1.5)
CACHE_16 = Case("cache, 16 threads", "cache", 1024, 6857676019, threads=16, collectors=RIFFLE)
# Three times the requests, so that they allocate more than twice what the larger heap holds.
CACHE_LARGE = Case(
    "cache, 10 times", "cache", 10240, 20574796998, scale=10, work=3, collectors=RIFFLE, once=True
)
CACHE_4_GB = replace(CACHE_LARGE, name="cache, 4 GB in 6", heap_mb=6144, checksum=None, scale=11.6)
REPLACE = replace(probe("replace", 0), heap_over_live=1.2)
YOUNG = probe("young", 6144)
YOUNG_LARGE = replace(YOUNG, name="young, 3 GB old", scale=100, once=True)
# Each on one thread and on two.
CONTENDED = [
    (probe(name, 64), replace(probe(name, 64), name=f"{name}, 2 threads", threads=2))
    for name in ("handles", "pins", "switches")
]
LOCKS = replace(probe("locks", 1024, once=True), threads=2, collectors=BOTH_RIFFLES)
PAUSES = probe("pauses", 1024)
PAUSES_LARGE = replace(PAUSES, name="pauses, 4 GB live", heap_mb=10240, scale=10.24, once=True)
PARKED = probe("parked", 1024)
FIBERS = probe("fibers", 1024)
TREES_NARROW = replace(TREES, name="trees, narrow", collectors=RIFFLE, is_probe=True)
BESIDE_SPIN = probe("beside-spin", 4096)
BESIDE_BULK = probe("beside-bulk", 4096)
FULL_1 = replace(probe("full", 1024), name="full, 1 worker", workers=1)
FULL_2 = replace(probe("full", 1024), name="full, 2 workers", workers=2)
OVERHEAD = probe("overhead", 1024, once=True)
OVERLOAD = probe("overload", 1024, once=True)
SMALL = probe("small", 0, once=True)
IDLE = probe("idle", 0, once=True)
# Each without blocking scopes and with them.
CONNECTIONS, CONNECTIONS_SCOPED = probe("connections", 0), probe("connections-scoped", 0)
BURSTS, BURSTS_SCOPED = probe("bursts", 0), probe("bursts-scoped", 0)
JOINER, JOINER_SCOPED = probe("joiner", 0, once=True), probe("joiner-scoped", 0, once=True)

PROBES = [
    replace(CACHE, collectors=BOTH_RIFFLES),
    *(replace(control, collectors=RIFFLE) for control in (TREES, CACHE_2)),
    *(LIVE, CACHE_TIGHT, CACHE_16, CACHE_LARGE, CACHE_4_GB, REPLACE, YOUNG, YOUNG_LARGE),
    *(case for pair in CONTENDED for case in pair),
    *(PAUSES, PAUSES_LARGE, PARKED, FIBERS, BESIDE_SPIN, BESIDE_BULK, TREES_NARROW),
    *(LOCKS, FULL_1, FULL_2, OVERHEAD, OVERLOAD, SMALL, IDLE, probe("slots", 256)),
    *(CONNECTIONS, CONNECTIONS_SCOPED, BURSTS, BURSTS_SCOPED, JOINER, JOINER_SCOPED),
]

# For a collector without a budget, the one figure from CACHE holds for every size.
HEAPS = [CACHE] + [
    replace(
        CACHE,
        name=f"cache, {heap_mb} MB",
        heap_mb=heap_mb,
        collectors=tuple(name for name in EVERYONE if name not in WITHOUT_BUDGET),
        once=True,
    )
    for heap_mb in (576, 768, 1536, 2048)
]

HEADROOMS = [
    replace(case, name=f"{case.name}, headroom {percent}%", collectors=("no-options",),
            headroom=percent)
    for case in (CACHE, WINDOW, SESSIONS, BROKER)
    for percent in (50, 100, 200, 400)
]

# Where two suites have a case of the same name, the earlier one runs it on more collectors.
SUITES = {
    "standard": STANDARD,
    "stress": STRESS,
    "one-cpu": ONE_CPU,
    "cold": COLD,
    "threads": THREADS,
    "heaps": HEAPS,
    "headroom": HEADROOMS,
    "probes": PROBES,
}


def shrink(case: Case) -> Case:
    """A tenth of the data and the work, which still fills the heap several times over."""
    return replace(
        case,
        name=f"{case.name} (quick)",
        cold=False,
        heap_mb=case.heap_mb // 8,
        checksum=None,
        scale=0.1,
        work=0.1,
    )


def select(suites: list[str], workloads: list[str], patterns: list[str]) -> list[Case]:
    """The suites' cases, each once: those of `workloads`, and those whose name matches a pattern.

    With neither, it gives them all.
    """
    chosen: dict[str, Case] = {}
    for case in (case for name, suite in SUITES.items() if name in suites for case in suite):
        named = any(fnmatchcase(case.name, pattern) for pattern in patterns)
        if named or case.workload in workloads or not (workloads or patterns):
            if case.heap_over_live:
                chosen.setdefault(LIVE.name, LIVE)
            chosen.setdefault(case.name, case)
    # By workload, so that the variants of one stand side by side.
    order = list(dict.fromkeys(case.workload for case in chosen.values()))
    return sorted(chosen.values(), key=lambda case: (case != LIVE, order.index(case.workload)))
