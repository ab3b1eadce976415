"""Seawall and its peers as servers on loopback, each pinned to the first core."""

import contextlib
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from .harness import BenchError, Options, figures, output_of, pinned

CONFIG = """
listen: 127.0.0.1:{port}
http: off
memory: 4GB
threads: 1
state_dir: state
origins:
  bench: {{url: "sqlite:bench.db"}}
caches:
  product: {{key: "product:{{id}}", origin: bench, table: product, value: value, ttl: 1h}}
"""


@dataclass(frozen=True)
class Data:
    """Keys and values as respload spells them."""

    keys: int
    value_size: int

    def rows(self) -> Iterator[tuple[str, str]]:
        digits = max(6, len(str(self.keys - 1)))
        for number in range(self.keys):
            name = str(number).zfill(digits)
            yield name, name.ljust(self.value_size, "x")


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    pid: int
    respload: Path
    data: Data
    fill_flags: str

    def load(self, flags: str) -> dict[str, float]:
        """Runs respload against the server, from the second core."""
        target = f"-p {self.port} -i {self.pid} -k {self.data.keys} -d {self.data.value_size}"
        return figures(output_of([*pinned(1), self.respload, *f"{target} {flags}".split()]))

    def fill(self) -> None:
        self.load(f"-t 0 {self.fill_flags}")

    def resident_bytes(self) -> int:
        resident, of_files = Path(f"/proc/{self.pid}/statm").read_text().split()[1:3]
        return (int(resident) - int(of_files)) * os.sysconf("SC_PAGE_SIZE")


def find_peers(options: Options) -> list[Path]:
    """The servers named by --peer; else the newest of conda-forge; else the system's."""
    if options.peers:
        return list(options.peers)
    names = ["redis-server", "valkey-server"]
    if not shutil.which("micromamba"):
        installed = [Path(path) for name in names if (path := shutil.which(name))]
        if not installed:
            raise BenchError("install redis-server or micromamba, or give --peer")
        return installed
    programs = [options.build / "peers" / name / "bin" / name for name in names]
    for program in programs:
        if not program.exists():
            print(f"Installing {program.name} from conda-forge.", file=sys.stderr)
            create = ["micromamba", "create", "--yes", "--channel", "conda-forge"]
            output_of([*create, "--prefix", program.parents[1], program.name])
    return programs


def name_of_peer(program: Path) -> str:
    banner = output_of([program, "--version"])
    match = re.match(r"(\w+) server v=(\S+)", banner, re.IGNORECASE)
    if not match:
        raise BenchError(f"{program} is neither Redis nor Valkey")
    return f"{match[1]} {match[2]}"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return int(holder.getsockname()[1])


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(command: list[str], port: int, folder: Path) -> Iterator[int]:
    log = folder / f"{port}.log"
    with open(log, "w") as out:
        child = subprocess.Popen([*pinned(0), *command], cwd=folder, stdout=out, stderr=out)
    try:
        deadline = time.monotonic() + 30
        while not accepts(port):
            if child.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.02)
        yield child.pid
    finally:
        child.kill()
        child.wait()


def write_origin(path: Path, data: Data) -> None:
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE product (id TEXT PRIMARY KEY, value TEXT NOT NULL)")
        database.executemany("INSERT INTO product VALUES (?, ?)", data.rows())


@contextlib.contextmanager
def start_servers(options: Options, data: Data) -> Iterator[list[Server]]:
    """Seawall, then each peer, all empty."""
    respload = options.tool("respload")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        port = free_port()
        write_origin(folder / "bench.db", data)
        (folder / "seawall.yaml").write_text(CONFIG.format(port=port))
        pid = stack.enter_context(serving([str(options.seawall()), "serve"], port, folder))
        servers = [Server("Seawall", port, pid, respload, data, "-r")]
        for program in find_peers(options):
            name, port = name_of_peer(program), free_port()
            command = [str(program), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
            pid = stack.enter_context(serving(command, port, folder))
            servers.append(Server(name, port, pid, respload, data, "-l -e 3600"))
        yield servers
