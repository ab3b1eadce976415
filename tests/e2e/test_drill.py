"""`seawall drill`: what it counts, and that it leaves nothing behind."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.node import PROGRAM, seawall
from support.process import wait_until


@pytest.fixture
def environment(tmp_path):
    """The drill's temporary folder is the test's own, and must end up empty."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    yield {**os.environ, "TMPDIR": str(folder)}
    assert not list(folder.iterdir())


@pytest.fixture
def drill(environment):
    def run(scenario):
        done = seawall("drill", "--json", scenario, env=environment)
        assert done.returncode == 0 and done.stderr == "", done.stderr
        [result] = json.loads(done.stdout)["scenarios"]
        assert result["seawall"]["stale_reads"] == 0
        return result["cache_aside"], result["seawall"]
    return run


def test_absent_ids_reach_the_database_only_without_seawall(drill):
    plain, guarded = drill("penetration")
    assert 2900 < plain["queries"] < 3100 and plain["hit_ratio"] < 0.3
    assert guarded["queries"] < plain["queries"] / 3
    assert plain["errors"] == guarded["errors"] == 0


def test_readers_pile_onto_an_expired_key_only_without_seawall(drill):
    plain, guarded = drill("breakdown")
    assert plain["queries"] > 20 and 1 <= guarded["queries"] <= 10


def test_keys_that_expire_together_cost_fewer_queries(drill):
    plain, guarded = drill("mass-expiry")
    assert plain["queries"] > 1000 and 0 < guarded["queries"] < plain["queries"]


def test_without_redis_every_plain_read_is_a_query(drill):
    plain, guarded = drill("redis-down")
    assert plain["queries"] > 2000 and guarded["queries"] < plain["queries"] / 2
    assert plain["errors"] == guarded["errors"] == 0


def test_a_failing_database_fails_only_plain_reads(drill):
    plain, guarded = drill("origin-down")
    assert plain["errors"] > 500 and guarded["errors"] == 0 and guarded["past_ttl_reads"] > 500
    assert guarded["queries"] < plain["queries"] / 2


def test_an_overtaken_query_is_kept_only_without_seawall(drill):
    plain, guarded = drill("stale-fill")
    assert plain["stale_reads"] > 20 and guarded["errors"] == 0


def test_the_page_shows_the_figures_of_the_table(environment, tmp_path):
    (tmp_path / "seawall.yaml").write_text("not: [a configuration")
    done = seawall("drill", "-o", "drill.html", "stale-fill", env=environment, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "drill.html").read_text()
    rows = [line.split() for line in done.stdout.splitlines()[-2:]]
    assert [row[0] for row in rows] == ["Cache-aside", "Seawall"] and "<svg" in page
    assert all(f">{cell}<" in page for row in rows for cell in row[:6])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_its_redis(environment, how):
    with subprocess.Popen([PROGRAM, "drill"], env=environment, stderr=subprocess.PIPE) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        child = Path("/proc", wait_until(lambda: children.read_text().strip()))
        process.send_signal(how)
        assert process.communicate(timeout=60)[1] == b"seawall: interrupted\n"
    assert process.returncode == 1 and not child.exists()


def test_it_takes_valkey_or_says_what_to_install(environment, tmp_path):
    environment["PATH"] = str(tmp_path)
    done = seawall("drill", "stale-fill", env=environment)
    assert done.returncode == 1 and "install the package redis-server" in done.stderr
    (tmp_path / "valkey-server").symlink_to(shutil.which("redis-server"))
    assert seawall("drill", "stale-fill", env=environment).returncode == 0


def test_an_unknown_scenario_names_the_nearest(environment):
    done = seawall("drill", "breakdwn", env=environment)
    assert done.returncode == 2 and "'breakdown'" in done.stderr
