"""Tests the tests: breaks a copy of the collector in one way at a time, and expects a failure.

usage: run.py [COUNT | WORDS]    tries only the first COUNT, or those with WORDS in their names
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]

# The likeliest to fail come first. scripts/test runs all of them.
TESTS = [
    *(f"collector-{name}" for name in
      ("copy_races", "generations", "frames", "narrow", "weak", "marking", "faults")),
    *(f"host-{name}" for name in ("inspection", "fibers", "objects", "threads", "exhaustion")),
    "collector-stress",
]


class Mutant(NamedTuple):
    name: str
    file: str
    old: str
    new: str


MUTANTS = [
    Mutant("drop the SATB log", "concurrent/barriers.c",
           "    if (ref) {\n        reference_keep", "    if (0) {\n        reference_keep"),
    Mutant("heal with a plain store", "concurrent/barriers.c",
           "slot_swap(RIFFLE_CONTEXT->base, (void *)(uintptr_t)slot, kind, stale, ref);",
           "slot_write(RIFFLE_CONTEXT->base, (void *)(uintptr_t)slot, kind, ref);"),
    Mutant("skip a CAS's card mark", "concurrent/barriers.c",
           "value_check(desired, kind);\n    riffle_dirty_card_(slot);", ""),
    Mutant("fail a CAS on an alias", "concurrent/barriers.c",
           "reference_as_seen(seen, kind) != (ref_t)expected", "seen != (ref_t)expected"),
    Mutant("copy slots with no load barrier", "concurrent/barriers.c",
           "(ref_t)riffle_load_((const void *)(from + at), kind)",
           "slot_read(RIFFLE_CONTEXT->base, (const void *)(from + at), kind)"),
    Mutant("let a weak load revive the dead", "concurrent/barriers.c",
           "reference_is_dead(ref) ? 0 : weak_revive", "weak_revive"),
    Mutant("skip a copy's card mark", "concurrent/updater.c",
           "cards_dirty(stale->space, slot);", ""),
    Mutant("skip updating newborn objects", "concurrent/updater.c",
           "if (region->walk_limit) {", "if (0) {"),
    Mutant("update from one card table", "concurrent/updater.c",
           "cards_visit(space, space->write_cards, range,",
           "cards_visit(space, space->read_cards, range,"),
    Mutant("copy before the stacks have pinned", "concurrent/evacuator.c",
           " || !LOAD(&evacuator->may_copy, ACQUIRE)", ""),
    Mutant("skip the handshake after evacuation", "concurrent/cycle.c",
           "if (LOAD(&collector->evacuator->barrier_copied, RELAXED)) {", "if (0) {"),
    Mutant("leave a GCLAB unretired", "threads/world.c",
           "gclab_retire(&thread->gclab, world->free_set)", "0"),
    Mutant("lose a detaching thread's buffers", "threads/world.c",
           "buffers_hand_in(world, thread, true);\n    lock_acquire", "lock_acquire"),
    Mutant("skip a resuming thread's frames", "threads/thread.c",
           "if (frames_behind) {", "if (0 && frames_behind) {"),
    Mutant("let an unpinned object move at once", "api/holding.c",
           "pins_hold(space, pin->object);", ""),
    Mutant("ignore pointers just past the end", "regions/locate.c",
           "locate_object(space, word - 1, records)", "0"),
    Mutant("skip pinning stacks in a full collection", "fullgc/full.c",
           "collector_pin_stacks(collector, true);", ""),
    Mutant("skip the pin sync", "fullgc/full.c",
           "collector_each_stripe(collector, stripe_sync_pins);", "(void)stripe_sync_pins;"),
    Mutant("skip restoring headers", "fullgc/full.c",
           "each_slice(full, slice_restore);", "(void)slice_restore;"),
    Mutant("follow every degeneration by a full collection", "control/control.c",
           "control->poor_degenerations < 2", "0"),
    Mutant("skip a store's card mark", "include/riffle/fast_paths.h",
           "        riffle_dirty_card_(slot);\n    }", "    }"),
    Mutant("let a weak load skip the mark", "concurrent/barriers.c",
           "marker_keep(&current_collector()->marker, thread_current(), ref);", ""),
    Mutant("forget that an ephemeron awaits its key", "collect/ephemerons.c",
           "FETCH_OR(header_place(ephemeron->key), HEADER_AWAITED, RELAXED);", ""),
    Mutant("free what a finalizer will see", "collect/weak.c",
           "marker_revive(marker, handle);", ""),
    Mutant("leave slots behind in an escape", "inspect/escape.c",
           "frames_visit(escape->frames, slot_redirect, escape);", ""),
    Mutant("skip a resuming fiber's frames", "threads/scan.c",
           "world->hooks.catch_up(thread, frames);", ""),
    Mutant("drop a freed fiber's locals at once", "threads/scan.c",
           "capture_freeze(world, *fiber);", ""),
]


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def catcher(build: Path) -> str | None:
    """The first test that fails."""
    for name in TESTS:
        if not succeeds("cmake", "--build", build, "-j", "2", "--target", name):
            sys.exit(f"{name} does not build")
        if not succeeds("ctest", "--test-dir", build, "--no-tests=error", "-R", f"^{name}$"):
            return name
    return None


def main() -> int:
    choice = " ".join(sys.argv[1:])
    mutants = [mutant for mutant in MUTANTS if choice in mutant.name]
    if choice.isdecimal():
        mutants = MUTANTS[:int(choice)]
    if not mutants:
        sys.exit(f"'{choice}' selects no mutant")
    survivors = 0
    with tempfile.TemporaryDirectory() as folder:
        source, build = Path(folder, "source"), Path(folder, "build")
        shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns("build", ".git"))
        if not succeeds("cmake", "-S", source, "-B", build) or catcher(build):
            sys.exit("the tests fail before anything is broken")
        for mutant in mutants:
            path = source / mutant.file
            original = path.read_text()
            if original.count(mutant.old) != 1:
                sys.exit(f"'{mutant.name}' no longer fits {mutant.file}")
            path.write_text(original.replace(mutant.old, mutant.new))
            test = catcher(build)
            path.write_text(original)
            print(f"{mutant.name}: {f'caught by {test}' if test else 'SURVIVED'}", flush=True)
            survivors += not test
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
