"""Checks which of the library's files include which.

usage: includes.py LAYER...    lowest first; a layer is a folder, or several such as a,b

A folder may include from itself and from lower layers, so the folders of one layer do not include
each other. A module is x.c with x.h, and no modules may include each other in a cycle.
"""

import graphlib
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')
ROOT = Path(__file__).resolve().parent.parent

Edge = tuple[Path, Path]  # a module, and one that it includes


class Include(NamedTuple):
    source: Path
    line: int
    target: Path

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: includes {self.target}"


def includes_of(source: Path) -> Iterator[Include]:
    """Those that name a file of this project, looked for where the compiler looks."""
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            folders = ([source.parent] if match[1] == '"' else []) + [ROOT, ROOT / "include"]
            found = [path for folder in folders if (path := folder / match[2]).is_file()]
            if found:
                target = found[0].resolve()
                yield Include(source.relative_to(ROOT), number, target.relative_to(ROOT))


def layer_faults(includes: list[Include], levels: dict[str, int]) -> Iterator[str]:
    for include in includes:
        own, other = include.source.parts[0], include.target.parts[0]
        if other != own and levels.get(other, len(levels)) >= levels[own]:
            yield f"{include}, but {other}/ is not in a layer below {own}/"


def find_cycle(edges: Iterable[Edge]) -> list[Edge]:
    graph: graphlib.TopologicalSorter[Path] = graphlib.TopologicalSorter()
    for module, included in edges:
        if module != included:
            graph.add(included, module)
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        return list(zip(error.args[1], error.args[1][1:]))
    return []


def cycle_faults(includes: list[Include]) -> Iterator[str]:
    edges = {(each.source.with_suffix(""), each.target.with_suffix("")): each for each in includes}
    while cycle := find_cycle(edges):
        for edge in cycle:
            yield f"{edges.pop(edge)}, in a cycle of {len(cycle)} modules"


def main() -> int:
    layers = [layer.split(",") for layer in sys.argv[1:]]
    levels = {folder: level for level, layer in enumerate(layers) for folder in layer}
    if not levels or not all((ROOT / folder).is_dir() for folder in levels):
        sys.exit(__doc__)
    sources = sorted(path for folder in levels for path in (ROOT / folder).rglob("*.[ch]"))
    includes = [include for source in sources for include in includes_of(source)]
    faults = [*layer_faults(includes, levels), *cycle_faults(includes)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
