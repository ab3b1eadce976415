"""What all benchmarks share: options, programs, paired rounds, tables and goals."""

import os
import platform
import random
import re
import shutil
import statistics
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterable, Sequence

ROOT = Path(__file__).resolve().parents[1]


class BenchError(Exception):
    """A benchmark cannot run, for a reason that the user can act on."""


@dataclass(frozen=True)
class Options:
    build: Path
    rounds: int
    traces: Path | None
    peers: tuple[Path, ...]

    def program(self, target: str, path: str) -> Path:
        """Brings a target of the build up to date, and gives its file."""
        output_of(["cmake", "--build", self.build, "--target", target])
        return self.build / path

    def seawall(self) -> Path:
        return self.program("seawall_program", "seawall")

    def tool(self, name: str) -> Path:
        return self.program(name, f"bench/{name}")


@dataclass(frozen=True)
class Goal:
    """A ratio that is to reach `wanted`, or with `is_ceiling` to stay under it."""

    work: str
    against: str
    wanted: float
    measured: float
    is_ceiling: bool = False

    def attainment(self) -> float:
        """1 or more if it is met."""
        return self.wanted / self.measured if self.is_ceiling else self.measured / self.wanted

    def bound(self) -> str:
        return f"{'≤' if self.is_ceiling else '≥'} {self.wanted:g}×"


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)
    goals: list[Goal] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return f"{self.title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def output_of(command: Iterable[object]) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode != 0:
        raise BenchError(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def figures(line: str) -> dict[str, float]:
    """Reads the name=value pairs that the measuring programs print."""
    return {name: float(value) for name, value in re.findall(r"(\w+)=(\S+)", line)}


def pinned(*places: int) -> list[str]:
    """The start of a command that runs only on these of the two cores that benchmarks use."""
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise BenchError("benchmarks need two cores")
    # However the threads of a core are numbered, the first and the last are of different cores.
    chosen = cores[0], cores[-1]
    return ["taskset", "-c", ",".join(str(chosen[place]) for place in places)]


def median_ratio(ours: Sequence[float], theirs: Sequence[float]) -> float:
    return statistics.median(our / their for our, their in zip(ours, theirs))


@dataclass(frozen=True)
class Comparison:
    """Each contender's rate in each round. The first is Seawall."""

    rates: list[list[float]]

    def lead(self) -> float:
        """Over the best of the others."""
        return min(median_ratio(self.rates[0], theirs) for theirs in self.rates[1:])

    def cells(self, spec: str = ".2f") -> list[str]:
        """Each median rate and, after the first, the median of the first's rate over it."""
        cells = [format(statistics.median(own), spec) for own in self.rates]
        for at in range(1, len(cells)):
            cells[at] += f" ({median_ratio(self.rates[0], self.rates[at]):.2f}×)"
        return cells


def compare(rounds: int, contenders: Sequence[Callable[[], float]]) -> Comparison:
    """Runs each contender once a round, in random order."""
    rates: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for at in random.sample(range(len(contenders)), len(contenders)):
            rates[at].append(contenders[at]())
    return Comparison(rates)


def find_program(name: str) -> str:
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if not path:
        raise BenchError(f"install {name}")
    return path


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = model[1] if model else platform.machine()
    return f"{cpu}, {len(os.sched_getaffinity(0))} cores, Linux {platform.release()}"
