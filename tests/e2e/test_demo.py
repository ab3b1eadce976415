"""`seawall demo`, with the commands that it suggests."""

import json
import os
import re
import shlex
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest
import redis

from support.node import PROGRAM
from support.process import Process, free_port


@pytest.fixture
def demo(tmp_path):
    folder, port = tmp_path / "temporary", free_port()
    folder.mkdir()
    demo = Process([PROGRAM, "demo", "--listen", f"127.0.0.1:{port}"], tmp_path / "log",
                   env={**os.environ, "TMPDIR": str(folder)})
    demo.folder, demo.port = folder, port
    demo.start(lambda: "Ctrl-C" in demo.log)
    yield demo
    assert demo.stop() == 0, demo.log


def output_of(command):
    return subprocess.check_output(shlex.split(command, comments=True), text=True, timeout=60)


def test_the_shop_has_100000_products(demo):
    rows = redis.Redis(port=demo.port).mget("product:1", "product:100000", "product:100001")
    assert [row and json.loads(row)["id"] for row in rows] == [1, 100000, None]


def test_what_it_suggests_works(demo):
    outputs = []
    for command in re.findall(r"^  ((?:redis-cli|sqlite3) .*)", demo.log, re.MULTILINE):
        if command.startswith("sqlite3"):
            _, path, statement = shlex.split(command)
            with closing(sqlite3.connect(path, isolation_level=None)) as shop:
                shop.execute(statement)
        else:
            outputs.append(output_of(command).strip())
    row, described, name, absent, invalid, deleted, changed = outputs
    assert json.loads(row)["name"] == name and json.loads(row)["stock"] > 0
    assert "memory" in described and absent == "" and invalid.startswith("INVALIDKEY")
    assert deleted == "1" and json.loads(changed)["stock"] == 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_it_removes_its_folder(demo, how):
    assert list(demo.folder.iterdir())
    assert demo.stop(how) == 0
    assert not list(demo.folder.iterdir())
