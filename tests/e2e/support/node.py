"""A Seawall daemon under test."""

import os
import re
import subprocess
import textwrap
from pathlib import Path

import pytest
import redis

from .process import Process, accepts, free_port

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("SEAWALL_BUILD", ROOT / "build")).resolve()
PROGRAM = BUILD / "seawall"


def seawall(*arguments, **options):
    """Runs a command of the program to its end."""
    command = [PROGRAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


class Node(Process):
    """`seawall serve` on a port of its own. `config` is YAML without `listen` and `state_dir`."""

    def __init__(self, folder, config, password=None, env=None):
        folder.mkdir()
        self.folder = folder
        self.port = free_port()
        self.http_port = free_port()
        self.password = password
        self.killed = False
        self.config_path = folder / "seawall.yaml"
        self.write_config(config)
        command = [PROGRAM, "serve", "-c", self.config_path]
        super().__init__(command, folder / "log", env={**os.environ, **(env or {})})

    def write_config(self, config):
        head = f"listen: 127.0.0.1:{self.port}\nstate_dir: {self.folder / 'state'}\n"
        if not re.search(r"^\s*http:", config, re.MULTILINE):
            head += f"http: 127.0.0.1:{self.http_port}\n"
        if self.password:
            head += f"password: {self.password}\n"
        self.config_path.write_text(head + textwrap.dedent(config))

    def start(self):
        self.killed = False
        super().start(lambda: accepts(self.port))
        self.client = self.connect()
        return self

    def kill(self):
        self.killed = True
        super().kill()

    def connect(self, **options):
        options = {"password": self.password, "socket_timeout": 30, **options}
        return redis.Redis("127.0.0.1", self.port, **options)

    def peak_memory(self):
        """0 under a sanitizer, whose own memory would be counted."""
        if re.search(rb"__[at]san_init", PROGRAM.read_bytes()):
            return 0
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10

    def metric(self, name, cache=None, origin=None):
        """A figure from INFO: the node's, a cache's or an origin's."""
        info = self.client.info("all")
        if cache or origin:
            return info[f"cache_{cache}" if cache else f"origin_{origin}"][name]
        return info[name]


@pytest.fixture
def start_node(tmp_path):
    """Starts nodes. The test fails unless each then stops cleanly, with no sanitizer report."""
    nodes = []

    def start(config, **options):
        nodes.append(Node(tmp_path / f"node{len(nodes)}", config, **options))
        return nodes[-1].start()

    yield start
    statuses = [node.stop() for node in nodes]
    for node, status in zip(nodes, statuses):
        assert status == 0 or node.killed, node.log
