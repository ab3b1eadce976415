"""The command line, and how a node starts and stops."""

import re
import signal
import socket
import subprocess

import pytest

from support.node import PROGRAM, seawall
from support.process import free_port


def test_version():
    assert re.fullmatch(r"seawall \d+\.\d+\.\d+\n", seawall("--version").stdout)


def test_every_listed_command_has_help():
    listing = seawall("--help")
    commands = re.findall(r"^  ([a-z]+) ", listing.stdout, re.MULTILINE)
    assert listing.returncode == 0 and {"serve", "demo", "plan"} <= set(commands)
    for command in commands:
        done = seawall(command, "--help")
        assert done.returncode == 0 and done.stdout.startswith(f"Usage: seawall {command}")
        assert seawall("help", command).stdout == done.stdout


@pytest.mark.parametrize("arguments, cause", [
    ([], "Usage: seawall COMMAND"),
    (["serv"], "the nearest is 'serve'"),
    (["--json"], "name a command"),
    (["serve", "--confg=s3cret"], "the nearest is --config"),
    (["serve", "-x"], "unknown option -x"),
    (["serve", "-c"], "needs its FILE"),
    (["serve", "-c", "a", "--config", "b"], "twice"),
    (["serve", "redis://:s3cret@host"], "too many arguments"),
    (["plan", "--json=yes"], "takes no value"),
    (["reference"], "needs its TOPIC"),
    (["reference", "option"], "the nearest is 'options'"),
    (["demo", "--listen", "nowhere"], "--listen: expected HOST:PORT"),
])
def test_misuse_exits_with_2_and_says_why(arguments, cause):
    done = seawall(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and "s3cret" not in done.stderr


@pytest.mark.parametrize("arguments", [
    ["serve", "-c", "own.yaml"],
    ["serve", "-cown.yaml"],
    ["serve", "--config=own.yaml"],
    ["-c", "own.yaml", "serve"],
])
def test_a_bad_configuration_is_named_with_its_line(tmp_path, arguments):
    (tmp_path / "own.yaml").write_text("password: s3cret\nmemory: 256\n")
    done = seawall(*arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith("seawall: own.yaml:2: memory must be a size with its unit")


@pytest.mark.parametrize("arguments, cause", [
    ([], "seawall.yaml: cannot read the configuration: No such file"),
    (["-c", "."], "Is a directory"),
    (["-c", "/dev/zero"], "larger than 4 MB"),
])
def test_a_configuration_that_cannot_be_read_is_a_failure(tmp_path, arguments, cause):
    done = seawall("serve", *arguments, cwd=tmp_path)
    assert done.returncode == 1 and cause in done.stderr


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        done = subprocess.run([PROGRAM, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "No space left" in done.stderr


def test_a_port_in_use_is_a_failure(tmp_path):
    port = free_port()
    (tmp_path / "seawall.yaml").write_text(f"listen: {port}\nhttp: off\nstate_dir: state\n")
    with socket.create_server(("127.0.0.1", port)):
        done = seawall("serve", cwd=tmp_path)
    assert done.returncode == 1 and str(port) in done.stderr and "in use" in done.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_node_cleanly(start_node, how):
    node = start_node("")
    assert node.client.ping()
    assert node.stop(how) == 0
    line = rf'^time=\d{{4}}-[-\dT:.]+Z level=info message="stopping on {how.name}"$'
    assert re.search(line, node.log, re.MULTILINE)
