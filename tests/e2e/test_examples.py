"""The programs in examples/, on the configurations in docs/migration.md."""

import json
import os
import re
import subprocess
import sys

import pytest
import redis

from support.asides import aside_config
from support.node import ROOT

STAGES = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/migration.md").read_text(), re.DOTALL)


@pytest.fixture
def run_example(request):
    def run(name, *arguments):
        env, program = dict(os.environ), sys.executable
        if not name.endswith(".py"):
            env["NODE_PATH"], program = str(request.getfixturevalue("node_modules")), "node"
        command = [program, ROOT / "examples" / name, *map(str, arguments)]
        return subprocess.check_output(command, env=env, text=True, timeout=120).splitlines()

    return run


@pytest.fixture
def start_stage(redis_server, sqlite, start_node):
    sqlite.create_products(100)

    def start(number):
        config = STAGES[number - 1].replace("redis://127.0.0.1:6379", redis_server.url)
        config = config.replace("postgres://app@127.0.0.1/shop", sqlite.url)
        return start_node(config)

    return start


@pytest.mark.parametrize("stage, queries", [(1, 2), (2, 2), (3, 0), (4, 0)])
def test_cache_aside_code_runs_unchanged(start_stage, sqlite, run_example, stage, queries):
    url = f"redis://127.0.0.1:{start_stage(stage).port}"
    assert run_example("cache_aside.py", url, sqlite.path) == [
        *["{'id': 42, 'name': 'product 42'}"] * 2,
        "{'id': 42, 'name': 'kettle'}",
        f"{queries} queries of our own",
    ]


@pytest.mark.parametrize("name", ["read_through.py", "read_through.cjs"])
def test_readers_tell_each_answer_apart(start_stage, sqlite, run_example, name):
    url = f"redis://127.0.0.1:{start_stage(3).port}"
    assert run_example(name, url, 42, 999, "abc") == [
        "200 product 42",
        "404 no such product",
        "400 not a product id",
    ]
    sqlite.execute("DROP TABLE product")
    assert run_example(name, url, 43) == ["503 try again later"]


def test_wait_turns_a_stampede_into_one_load(redis_server, start_node, run_example):
    node = start_node(aside_config(redis_server.url, key="report:{day}", wait="20s"))
    lines = run_example("stampede.cjs", f"redis://127.0.0.1:{node.port}")
    assert lines == ["50 readers, 1 computed"]


def test_the_commands_of_springs_cache_manager(start_stage, sqlite):
    sqlite.execute("ALTER TABLE product ADD unit_price INTEGER DEFAULT 5")
    client = start_stage(5).client
    assert json.loads(client.get("product::1")) == {"id": 1, "name": "product 1", "unitPrice": 5}
    sqlite.execute("UPDATE product SET unit_price = 6")
    assert client.set("product::1", "ignored", px=60000)
    assert json.loads(client.get("product::1"))["unitPrice"] == 6
    with pytest.raises(redis.ResponseError, match="SW.CLEAR product"):
        client.keys("product::*")
