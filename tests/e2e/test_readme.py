"""The commands of each README, taken from its text. Only ports and the database's name differ."""

import os
import re
import subprocess

import pytest

from support.database_servers import PASSWORD, USER
from support.node import BUILD, PROGRAM, ROOT
from support.process import Process, accepts, free_port

pytestmark = pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])


def blocks(readme, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", (ROOT / readme).read_text(), re.S | re.M)


def commands(readme):
    """Those in blocks and those in sentences, without their comments."""
    lines = "".join(blocks(readme, "sh")).splitlines()
    lines += re.findall(r"`((?:build/seawall|\./dev) .*?)`", (ROOT / readme).read_text())
    return [line.split("#")[0].strip() for line in lines]


def shell(command, **options):
    done = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60,
                          **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_session_with_the_demo_shows_real_output(readme, tmp_path):
    steps = re.findall(r"^\$ (.*)\n([^$]*)", "".join(blocks(readme, "console")), re.M)
    port = free_port()
    demo = Process([PROGRAM, "demo", "--listen", f"127.0.0.1:{port}"], tmp_path / "log")
    demo.start(lambda: "Ctrl-C" in demo.log)
    try:
        shown = [(command, shell(command.replace("-p 6380", f"-p {port}"))) for command, _ in steps]
    finally:
        assert demo.stop() == 0, demo.log
    assert steps and shown == steps


def test_the_commands_serve_a_database_of_ones_own(readme, postgres, tmp_path):
    postgres.create_products()
    port = free_port()
    [config] = blocks(readme, "yaml")
    config = config.replace("//app:", f"//{USER}:")
    config = config.replace("/shop", f":{postgres.port}/{postgres.name}")
    (tmp_path / "seawall.yaml").write_text(f"{config}listen: {port}\nhttp: off\nstate_dir: state\n")
    (tmp_path / "build").symlink_to(BUILD)
    here = {"cwd": tmp_path, "env": {**os.environ, "DB_PASSWORD": PASSWORD}}

    served = False
    for command in commands(readme):
        program, name = command.split()[:2]
        if program == "./dev":  # what built this test, and runs it
            assert re.search(rf"^  {name} ", shell("./dev help", cwd=ROOT), re.M)
        elif name == "drill":  # test_drill.py runs it
            shell(f"{command} --help", **here)
        elif name == "init":
            assert "table: product" in shell(command.replace("URL", f"{postgres.url} -c -"), **here)
        elif name == "serve":
            node = Process(command.split(), tmp_path / "log", **here)
            node.start(lambda: accepts(port))
            try:
                served = shell(f"redis-cli -p {port} --raw GET product:1")
            finally:
                assert node.stop() == 0, node.log
        else:
            shell(command, **here)
    assert served == '{"id":1,"name":"product 1"}\n'
