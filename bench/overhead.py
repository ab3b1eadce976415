"""Resident memory an entry, beyond its key and value."""

import contextlib

from .harness import Options, Table
from .library import Contender, seawall_command
from .servers import Data, Site

DATA = Data(keys=1_000_000, value_size=100)
KEY_SIZE = len("product:000000")


def run(options: Options) -> Table:
    table = Table(
        f"Resident overhead at {DATA.keys:,} entries of {DATA.value_size} B with a TTL",
        ["Cache", "Bytes an entry"],
    )
    with contextlib.ExitStack() as stack:
        library = Contender(stack, seawall_command(options, DATA.keys))
        table.rows.append(["libseawall", f"{library.overhead_bytes:.1f}"])
    with Site(options, DATA) as site:
        for server in site.start_rivals():
            empty = server.resident_bytes()
            server.fill()
            each = (server.resident_bytes() - empty) / DATA.keys
            table.rows.append([server.name, f"{each - KEY_SIZE - DATA.value_size:.1f}"])
    return table
