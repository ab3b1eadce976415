"""Hits over the Redis protocol, beside Redis and Valkey."""

from functools import partial

from .harness import Options, Table, compare
from .servers import Data, Server, start_servers

# For each set of data, the name of each workload and its flags for respload.
WORKLOADS = {
    Data(keys=100_000, value_size=100): {
        "100 B, pipeline 32": "-P 32",
        "100 B, unpipelined": "-P 1",
        "100 B, MGET of 16": "-m 16",
    },
    Data(keys=10_000, value_size=8192): {"8 KB, pipeline 32": "-P 32"},
}


def rate(server: Server, flags: str) -> float:
    return server.load(f"-w 0.05 -t 0.2 {flags}")["ops_per_cpu_s"] / 1e6


def run(options: Options) -> Table:
    table = Table("Millions of commands a server CPU-second (and Seawall's lead)", [])
    for data, workloads in WORKLOADS.items():
        with start_servers(options, data) as servers:
            table.header = ["Hits", *(server.name for server in servers)]
            for server in servers:
                server.fill()
            for name, flags in workloads.items():
                contenders = [partial(rate, server, flags) for server in servers]
                table.rows.append([name, *compare(options.rounds, contenders)])
    return table
