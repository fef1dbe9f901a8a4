"""Every run's figures, and their medians."""

import json
import math
import statistics
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .cases import MALLOCS, Case


class NotMeasured(Exception):
    """The figure is from a case or a collector that did not run, or did not finish."""


def divide(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.inf


@dataclass
class Run:
    case: str
    collector: str
    failure: str = ""  # why there are no figures
    checksum: int = 0
    figures: dict[str, float] = field(default_factory=dict)
    us_by_nines: list[tuple[float, float]] = field(default_factory=list)


@dataclass
class Results:
    runs: list[Run] = field(default_factory=list)

    def of(self, case: Case, collector: str) -> list[Run]:
        return [run for run in self.runs if (run.case, run.collector) == (case.name, collector)]

    def failure(self, case: Case, collector: str) -> str:
        return next((run.failure for run in self.of(case, collector) if run.failure), "")

    def values(self, case: Case, figure: str, collector: str = "riffle") -> list[float]:
        """One from each round. A single failed round voids them all, rather than be hidden."""
        runs = self.of(case, collector)
        values = [run.figures[figure] for run in runs if figure in run.figures]
        if not values or self.failure(case, collector):
            raise NotMeasured(self.failure(case, collector))
        return values

    def median(self, case: Case, figure: str, collector: str = "riffle") -> float:
        return statistics.median(self.values(case, figure, collector))

    def has(self, case: Case, figure: str, collector: str = "riffle") -> bool:
        runs = self.of(case, collector)
        return any(figure in run.figures for run in runs) and not self.failure(case, collector)

    def best_malloc(self, case: Case, figure: str) -> str | None:
        """The one with the lowest median, of those that finished."""
        finished = [name for name in MALLOCS if self.has(case, figure, name)]
        return min(finished, key=lambda name: self.median(case, figure, name)) if finished else None

    def save(self, path: Path) -> None:
        """Writes one line of JSON for each run."""
        path.write_text("".join(json.dumps(asdict(run)) + "\n" for run in self.runs))

    @staticmethod
    def load(paths: list[Path]) -> "Results":
        results = Results()
        for path in paths:
            try:
                results.runs += [Run(**json.loads(line)) for line in path.read_text().splitlines()]
            except (ValueError, TypeError) as error:
                sys.exit(f"bench: {path} was not written by --json: {error}")
        return results
