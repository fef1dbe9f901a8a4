"""How each collector's program is built and started."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from .cases import ANY_RIFFLE, CORES, IN_C, ON_HOTSPOT, Case

SOURCES = Path(__file__).resolve().parent.parent
ROOT = SOURCES.parent

LABELS = {
    "riffle": "Riffle",
    "no-options": "Riffle, no options",
    "baseline": "Baseline",
    "baseline-no-options": "Baseline, no options",
    "tcmalloc": "tcmalloc",
    "mimalloc": "mimalloc",
    "jemalloc": "jemalloc",
    "boehm": "Boehm",
    "zgc": "ZGC",
    "shenandoah": "Shenandoah",
    "genshen": "Gen. Shenandoah",
    "g1": "G1",
    "go": "Go",
}

PACKAGES = [
    *("build-essential", "cmake", "libck-dev", "libgc-dev", "libgoogle-perftools-dev"),
    *("libjemalloc-dev", "libsqlite3-dev", "liburcu-dev", "libxxhash-dev", "zlib1g-dev"),
]

# Where a collector's program is not named after it.
PROGRAMS = {"no-options": "riffle", "baseline-no-options": "baseline"}

# tcmalloc 2.10 has no setting for transparent huge pages.
HUGE_PAGES = {
    "mimalloc": "MIMALLOC_ALLOW_LARGE_OS_PAGES=1",
    "jemalloc": "MALLOC_CONF=thp:always,metadata_thp:always",
}

# The build type is that of the preset `release`.
BASELINE_OPTIONS = [
    *("-DCMAKE_BUILD_TYPE=RelWithDebInfo", "-DCMAKE_INSTALL_LIBDIR=lib"),
    *("-DBUILD_TESTING=OFF", "-DRIFFLE_EXAMPLES=OFF"),
]

# The first JDK in which generational Shenandoah is a product feature.
OLDEST_JDK = 25
# The first Go that can range over an integer.
OLDEST_GO_MINOR = 22

HOTSPOT_FLAGS = {
    "zgc": ["-XX:+UseZGC"],
    "shenandoah": ["-XX:+UseShenandoahGC"],
    "genshen": ["-XX:+UseShenandoahGC", "-XX:ShenandoahGCMode=generational"],
    "g1": ["-XX:+UseG1GC"],
}
# By default memory goes back to the system only after five minutes.
HOTSPOT_PROMPT_UNCOMMIT = [
    "-XX:+UnlockExperimentalVMOptions",
    "-XX:ShenandoahUncommitDelay=100",
    "-XX:ZUncommitDelay=1",
]

# Gives the command for a case, short of the case's own arguments.
Launcher = Callable[[Case], list[str]]


class Unavailable(Exception):
    """A collector cannot run here; the message says why."""


@dataclass
class Collectors:
    launchers: dict[str, Launcher] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # with the reason


def run_tool(*command: str | Path, directory: Path = ROOT) -> str:
    """Gives what a build tool printed. If it fails, shows that and ends the program."""
    result = subprocess.run(
        command, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if result.returncode != 0:
        sys.exit(f"{result.stdout}bench: this failed: {' '.join(map(str, command))}")
    return result.stdout


def need_packages(packages: list[str]) -> None:
    # Not through run_tool: it may have to ask for a password.
    status = subprocess.call([str(ROOT / "scripts/need-packages"), *packages], stdout=sys.stderr)
    if status != 0:
        sys.exit(status)


def install_baseline(revision: str) -> Path:
    """Builds the library of a commit, once, and gives the prefix under which it is installed."""
    commit = run_tool("git", "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    commit = commit.split()[-1]
    prefix = ROOT / "build/baselines" / commit
    if not prefix.exists():
        print(f"Building the library of {revision}", file=sys.stderr)
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=prefix.parent) as folder:
            work = Path(folder)
            run_tool("git", "archive", "--prefix=source/", "-o", work / "source.tar", commit)
            run_tool("tar", "-xf", "source.tar", directory=work)
            run_tool("cmake", "-S", work / "source", "-B", work / "build", *BASELINE_OPTIONS)
            run_tool("cmake", "--build", work / "build", "--parallel", str(CORES))
            run_tool("cmake", "--install", work / "build", "--prefix", work / "prefix")
            (work / "prefix").rename(prefix)
    return prefix


def build_release(names: list[str], baseline: str | None) -> Path:
    """Builds the library and the C programs, and gives the build directory."""
    need_packages(PACKAGES)
    if "mimalloc" in names:
        # If this fails it says why, and mimalloc is skipped.
        subprocess.call([ROOT / "scripts/need-mimalloc"], stdout=sys.stderr)
    baseline_prefix = install_baseline(baseline) if baseline else ""
    print("Building", file=sys.stderr)
    build = ROOT / "build/release"
    run_tool("cmake", "--preset", "release", f"-DBENCH_BASELINE_PREFIX={baseline_prefix}")
    run_tool("cmake", "--build", build, "--parallel", str(CORES), "--target", "benchmarks")
    return build


def version_of(tool: str, flag: str, pattern: str) -> int:
    if not shutil.which(tool):
        raise Unavailable(f"`{tool}` is not on the PATH")
    result = subprocess.run([tool, flag], capture_output=True, text=True)
    match = re.search(pattern, result.stdout + result.stderr)
    if not match:
        raise Unavailable(f"`{tool} {flag}` gives no version")
    return int(match[1])


def prepare_c(name: str, programs: Path) -> Launcher:
    program = programs / f"bench-{PROGRAMS.get(name, name)}"
    if not program.exists():
        cause = "; it needs scripts/need-mimalloc" if name == "mimalloc" else ""
        raise Unavailable(f"{program.name} has not been built{cause}")
    settings = ["env", HUGE_PAGES[name]] if name in HUGE_PAGES else []
    return lambda case: [*settings, str(programs / "bench-probes" if case.is_probe else program)]


def hotspot_command(name: str, classes: Path, case: Case) -> list[str]:
    flags = [*HOTSPOT_FLAGS[name], f"-Xmx{case.heap_mb}m", "-XX:+ExitOnOutOfMemoryError"]
    flags += ["-XX:+UseTransparentHugePages", "-Xlog:disable"]
    # A heap that starts at its full size is the fastest, but can never shrink.
    flags += HOTSPOT_PROMPT_UNCOMMIT if case.workload == "fragment" else [f"-Xms{case.heap_mb}m"]
    return ["java", *flags, "-cp", str(classes), "Bench"]


def prepare_hotspot(name: str, programs: Path) -> Launcher:
    for tool in ("java", "javac"):
        version = version_of(tool, "-version", r'(?:version "|javac )(?:1\.)?(\d+)')
        if version < OLDEST_JDK:
            raise Unavailable(f"`{tool}` is from JDK {version}, older than {OLDEST_JDK}")
    if subprocess.run(["java", *HOTSPOT_FLAGS[name], "-version"], capture_output=True).returncode:
        raise Unavailable("this JDK was built without it")
    classes = programs / "classes"
    sources = sorted((SOURCES / "java").glob("*.java"))
    built = classes / "Bench.class"
    if not built.exists() or built.stat().st_mtime < max(path.stat().st_mtime for path in sources):
        run_tool("javac", "--release", str(OLDEST_JDK), "-d", classes, *sources)
    return partial(hotspot_command, name, classes)


def prepare_go(programs: Path) -> Launcher:
    minor = version_of("go", "version", r"go1\.(\d+)")
    if minor < OLDEST_GO_MINOR:
        raise Unavailable(f"Go 1.{minor} is older than 1.{OLDEST_GO_MINOR}")
    program = programs / "bench-go"
    run_tool("go", "build", "-buildvcs=false", "-o", program, directory=SOURCES / "go")
    return lambda case: [str(program)]


def prepare(names: list[str], build: Path) -> Collectors:
    """Finds which of the named collectors can run, building the Java and Go programs if needed."""
    programs = build / "bench"
    collectors = Collectors()
    for name in names:
        try:
            if name in IN_C + ANY_RIFFLE:
                collectors.launchers[name] = prepare_c(name, programs)
            elif name in ON_HOTSPOT:
                collectors.launchers[name] = prepare_hotspot(name, programs)
            else:
                collectors.launchers[name] = prepare_go(programs)
        except Unavailable as reason:
            collectors.skipped[name] = str(reason)
    return collectors
