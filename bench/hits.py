"""Hits over the Redis protocol, beside Redis and Valkey."""

from functools import partial

from .harness import Goal, Options, Table, compare
from .servers import Data, Site

PEERS = "Redis and Valkey"
# For each set of data, the name of each workload, its flags for respload and its goal.
WORKLOADS: dict[Data, list[tuple[str, str, float]]] = {
    Data(keys=100_000, value_size=100): [
        ("100 B, pipeline 32", "-P 32", 2.5),
        ("100 B, unpipelined", "-P 1", 1.15),
        ("100 B, MGET of 16", "-m 16", 1.4),
    ],
    Data(keys=10_000, value_size=8192): [("8 KB, pipeline 32", "-P 32", 3)],
}


def run(options: Options) -> Table:
    table = Table("Millions of commands a server CPU-second (and Seawall's lead)", [])
    for data, workloads in WORKLOADS.items():
        with Site(options, data) as site:
            servers = site.start_rivals()
            table.header = ["Hits", *(server.name for server in servers)]
            for server in servers:
                server.fill()
            for name, flags, wanted in workloads:
                result = compare(options.rounds, [partial(each.rate, flags) for each in servers])
                table.rows.append([name, *result.cells()])
                table.goals.append(Goal(f"Hits, {name}", PEERS, wanted, result.lead()))
    return table
