"""The library's get, beside Caffeine's."""

import contextlib
import subprocess
from functools import partial
from pathlib import Path

from .harness import (
    ROOT, BenchError, Comparison, Goal, Options, Table, compare, figures, output_of, pinned
)

CAFFEINE = Path("/usr/share/java/caffeine.jar")
JAVA = "java -Xms2g -Xmx2g -XX:+AlwaysPreTouch -XX:+UseParallelGC -XX:+UseTransparentHugePages"


class Contender:
    """A running library_get or CaffeineGet, which does a round each time it is asked."""

    def __init__(self, stack: contextlib.ExitStack, command: list[str]) -> None:
        pipe = subprocess.PIPE
        self.name = command[0]
        self.child = stack.enter_context(
            subprocess.Popen([*pinned(0, 1), *command], stdin=pipe, stdout=pipe, text=True)
        )
        self.overhead_bytes = self.read("overhead_bytes")

    def read(self, figure: str) -> float:
        assert self.child.stdout
        value = figures(self.child.stdout.readline()).get(figure)
        if not value:
            raise BenchError(f"{self.name} failed")
        return value

    def rate(self, threads: int) -> float:
        print(threads, file=self.child.stdin, flush=True)
        return self.read("mops")


def seawall_command(options: Options, entries: int) -> list[str]:
    return [str(options.tool("library_get")), str(entries)]


def run(options: Options) -> Table:
    if not CAFFEINE.exists():
        raise BenchError(f"{CAFFEINE} is missing; install libcaffeine-java")
    classes = options.build / "bench"
    output_of(["javac", "-cp", CAFFEINE, "-d", classes, ROOT / "bench" / "CaffeineGet.java"])
    java = [*JAVA.split(), "-cp", f"{CAFFEINE}:{classes}", "CaffeineGet"]
    caffeine = CAFFEINE.resolve().stem.replace("caffeine-", "Caffeine ")
    table = Table(
        "Millions of gets a second (and Seawall's lead)",
        ["Entries", "Threads", "Seawall", f"{caffeine}, new keys", f"{caffeine}, same keys"],
    )
    leads, best_case_leads, gains = [], [], []
    for entries in (10_000, 1_000_000):
        commands = [seawall_command(options, entries)]
        commands += [[*java, str(entries), keys] for keys in ("fresh", "same")]
        with contextlib.ExitStack() as stack:
            contenders = [Contender(stack, command) for command in commands]
            for threads in (1, 2):
                rates = [partial(contender.rate, threads) for contender in contenders]
                result = compare(options.rounds, rates)
                table.rows.append([f"{entries:,}", str(threads), *result.cells()])
                leads.append(Comparison(result.rates[:2]).lead())
                best_case_leads.append(result.lead())
            ours = [partial(contenders[0].rate, threads) for threads in (2, 1)]
            gains.append(compare(options.rounds, ours).lead())
    table.goals = [
        Goal("Library get", "Caffeine, new keys", 3, min(leads)),
        Goal("Library get", "Caffeine, same keys", 3, min(best_case_leads)),
        Goal("Library get, two threads", "one thread", 1.8, min(gains)),
    ]
    return table
