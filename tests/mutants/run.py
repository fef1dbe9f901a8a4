"""Tests the tests: breaks a copy of the collector in one way at a time, and expects a failure.

usage: run.py               tries every mutant
       run.py WORDS         those with WORDS in their names, or in the names of their tests
       run.py COUNT         that many in a row, from a place that the commit's hash picks
       run.py --patterns    builds nothing, and checks that each mutant still fits the source
"""

import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

from catalog import CATALOG, Mutant

ROOT = Path(__file__).resolve().parents[2]

# A test has hung, which counts as a failure, once it has taken this many times as long as it does
# with nothing broken, and this many seconds more.
HANG_FACTOR = 3
HANG_SECONDS = 20

OPTIMISED_WITH_ASSERTIONS = [f"-DCMAKE_{name}_FLAGS_RELWITHDEBINFO=-O2" for name in ("C", "CXX")]


def patterns_fit() -> bool:
    fit = True
    for mutants in CATALOG.values():
        for mutant in mutants:
            path = ROOT / mutant.file
            count = path.read_text().count(mutant.old) if path.exists() else 0
            if count != 1:
                print(f"tests/mutants/catalog.py: the pattern of '{mutant.name}' occurs {count} "
                      f"times in {mutant.file}, and should occur once", file=sys.stderr)
                fit = False
    return fit


def require(*command: str | Path) -> None:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                            check=False)
    if result.returncode != 0:
        sys.exit(result.stdout)


def run(build: Path, test: str, limit: float) -> tuple[str | None, float]:
    """Builds and runs a test, for at most `limit` seconds unless that is 0. Gives its output if it
    fails, and how long it ran."""
    require("cmake", "--build", build, "-j", "2", "--target", test)
    command = ["ctest", "--no-tests=error", "--output-on-failure", "-R", f"^{test}$"]
    start = time.monotonic()
    result = subprocess.run(["timeout", str(limit), *command], cwd=build, capture_output=True,
                            text=True, errors="replace", check=False)
    return result.stdout if result.returncode != 0 else None, time.monotonic() - start


def hang_limit(build: Path, test: str) -> float:
    output, seconds = run(build, test, 0)
    if output is not None:
        sys.exit(f"{output}{test} fails before anything is broken")
    return HANG_FACTOR * seconds + HANG_SECONDS


def survives(mutant: Mutant, source: Path, build: Path, test: str, limit: float) -> bool:
    path = source / mutant.file
    original = path.read_text()
    path.write_text(original.replace(mutant.old, mutant.new))
    output, _ = run(build, test, limit)
    path.write_text(original)
    if output is not None and mutant.says not in output:
        print(f"{output}{mutant.name}: {test} FAILED WITHOUT SAYING '{mutant.says}'", flush=True)
        return True
    print(f"{mutant.name}: {'SURVIVED' if output is None else 'caught by'} {test}", flush=True)
    return output is None


def commit_hash() -> int:
    """Outside a repository, that of the catalog."""
    if shutil.which("git"):
        head = subprocess.run(["git", "rev-parse", "--verify", "HEAD"], cwd=ROOT,
                              capture_output=True, text=True, check=False)
        if head.returncode == 0:
            return int(head.stdout, 16)
    return zlib.crc32(repr(CATALOG).encode())


def main() -> int:
    choice = " ".join(sys.argv[1:])
    if not patterns_fit():
        return 1
    if choice == "--patterns":
        return 0
    trials = [(test, mutant) for test, mutants in CATALOG.items() for mutant in mutants]
    if choice.isdecimal():
        first = commit_hash() % len(trials)  # neighbours mostly share a test, which is built once
        trials = (trials[first:] + trials[:first])[:int(choice)]
    else:
        trials = [(test, mutant) for test, mutant in trials
                  if choice in mutant.name or choice in test]
    if not trials:
        sys.exit(f"'{choice}' selects no mutant")
    with tempfile.TemporaryDirectory() as folder:
        source, build = Path(folder, "source"), Path(folder, "build")
        shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns("build", ".git"))
        require("cmake", "-S", source, "-B", build, *OPTIMISED_WITH_ASSERTIONS)
        limits = {test: hang_limit(build, test) for test in dict(trials)}
        survivors = sum(survives(mutant, source, build, test, limits[test])
                        for test, mutant in trials)
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
