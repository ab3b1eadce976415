"""Seawall and its peers as servers on loopback, each pinned to the first core."""

import contextlib
import json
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
from typing import Iterable, Iterator, Mapping, TypeVar

from .harness import BenchError, Options, figures, find_program, output_of, pinned

Settings = Mapping[str, object]
AnySite = TypeVar("AnySite", bound="Site")

SQLITE = {"url": "sqlite:bench.db"}
PRODUCT = {
    "key": "product:{id}", "origin": "bench", "table": "product", "value": "value", "ttl": "1h"
}
TWEMPROXY = """
bench:
  listen: 127.0.0.1:{port}
  redis: true
  servers:
   - 127.0.0.1:{redis_port}:1
"""


@dataclass(frozen=True)
class Data:
    """Keys and values as respload spells them."""

    keys: int
    value_size: int
    prefix: str = "product:"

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
        """Runs respload against the server, from the second core: one round, by default."""
        target = f"-p {self.port} -i {self.pid} -k {self.data.keys} -d {self.data.value_size}"
        target += f" -x {self.data.prefix} -w 0.05 -t 0.2"
        return figures(output_of([*pinned(1), self.respload, *f"{target} {flags}".split()]))

    def rate(self, flags: str) -> float:
        """Millions of commands a CPU-second of the server's."""
        return self.load(flags)["ops_per_cpu_s"] / 1e6

    def load_and_count(self, flags: str) -> dict[str, float]:
        """For a node: `load`, with the rows that it loaded for each command as `miss_share`."""
        pipe = Pipe(self.port)
        loads, commands = pipe.figure("loads"), pipe.figure("total_commands_processed", "stats")
        result = self.load(flags)
        commands = pipe.figure("total_commands_processed", "stats") - commands
        return {**result, "miss_share": (pipe.figure("loads") - loads) / commands}

    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}"

    def fill(self) -> None:
        self.load(f"-t 0 {self.fill_flags}")

    def resident_bytes(self) -> int:
        resident, of_files = Path(f"/proc/{self.pid}/statm").read_text().split()[1:3]
        return (int(resident) - int(of_files)) * os.sysconf("SC_PAGE_SIZE")


class Pipe:
    """Sends commands together, and reads their replies, none of which is an array."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.replies = self.socket.makefile("rb")

    def call(self, commands: Iterable[str]) -> list[bytes | None]:
        lines = [f"{command}\r\n" for command in commands]
        self.socket.sendall("".join(lines).encode())
        return [self.receive() for _ in lines]

    def receive(self) -> bytes | None:
        line = self.replies.readline()
        if line[:1] in (b"-", b""):
            raise BenchError(f"a request failed: {line!r}")
        if line[:1] != b"$":
            return line
        return None if line == b"$-1\r\n" else self.replies.read(int(line[1:]) + 2)[:-2]

    def figure(self, name: str, section: str = "seawall") -> int:
        info = self.call([f"INFO {section}"])[0] or b""
        return int(re.findall(rb"[:,\n]%s[=:](\d+)" % name.encode(), info)[0])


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


def cpu_seconds(pid: int) -> float:
    """Of a process and of its children that are running."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        with contextlib.suppress(OSError):
            seconds += cpu_seconds(int(child))
    return seconds


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return int(holder.getsockname()[1])


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Site:
    """A folder and the servers that run in it, which last as long as the `with` block."""

    def __init__(self, options: Options, data: Data) -> None:
        self.stack = contextlib.ExitStack()
        self.options = options
        self.data = data
        self.respload = options.tool("respload")
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))

    def __enter__(self: AnySite) -> AnySite:
        return self

    def __exit__(self, *error: object) -> None:
        self.stack.close()

    def write_origin(self) -> None:
        with contextlib.closing(sqlite3.connect(self.folder / "bench.db")) as database, database:
            database.execute("CREATE TABLE product (id TEXT PRIMARY KEY, value TEXT NOT NULL)")
            database.executemany("INSERT INTO product VALUES (?, ?)", self.data.rows())

    def serve(self, name: str, port: int, command: Iterable[object], cores: Iterable[int] = (0,),
              fill_flags: str = "-l -e 3600") -> Server:
        log = self.folder / f"{port}.log"
        with open(log, "w") as out:
            words = [*pinned(*cores), *map(str, command)]
            child = subprocess.Popen(words, cwd=self.folder, stdout=out, stderr=out)
        self.stack.callback(child.wait)
        self.stack.callback(child.kill)
        deadline = time.monotonic() + 30
        while not accepts(port):
            if child.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"{name} did not start:\n{log.read_text()}")
            time.sleep(0.02)
        return Server(name, port, child.pid, self.respload, self.data, fill_flags)

    def config_of(self, port: int) -> Path:
        return self.folder / f"{port}.yaml"

    def start_node(self, cores: Iterable[int] = (0,), origin: Settings = SQLITE,
                   cache: Settings = PRODUCT, **top: object) -> Server:
        port = free_port()
        config = {
            "listen": f"127.0.0.1:{port}", "http": "off", "memory": "4GB", "threads": 1,
            "state_dir": f"state{port}", "origins": {"bench": origin},
            "caches": {"product": cache}, **top,
        }
        self.config_of(port).write_text(json.dumps(config))
        command = [self.options.seawall(), "serve", "-c", self.config_of(port)]
        return self.serve("Seawall", port, command, cores, "-r")

    def start_peer(self, program: Path, *flags: object, cores: Iterable[int] = (0,)) -> Server:
        port = free_port()
        command = [program, "--bind", "127.0.0.1", "--port", port, "--save", "", *flags]
        return self.serve(name_of_peer(program), port, command, cores)

    def start_peers(self, *flags: object) -> list[Server]:
        return [self.start_peer(program, *flags) for program in find_peers(self.options)]

    def start_redis(self, *flags: object, cores: Iterable[int] = (1,)) -> Server:
        """By default on the generator's core, so that a proxy has the other to itself."""
        return self.start_peer(find_peers(self.options)[0], *flags, cores=cores)

    def start_twemproxy(self, redis: Server) -> Server:
        port = free_port()
        self.config_of(port).write_text(TWEMPROXY.format(port=port, redis_port=redis.port))
        command = [find_program("nutcracker"), "-c", self.config_of(port),
                   "--stats-addr=127.0.0.1", f"--stats-port={free_port()}"]
        return self.serve("twemproxy", port, command)

    def start_rivals(self) -> list[Server]:
        """Seawall, then each peer, all empty."""
        self.write_origin()
        return [self.start_node(), *self.start_peers()]
