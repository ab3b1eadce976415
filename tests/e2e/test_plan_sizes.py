"""`seawall plan` for Redis, a filter, and a running node's memory."""

import json

import pytest
from support.keys import read_all, zipf
from support.node import seawall


def plan(*flags):
    done = seawall("plan", "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    "flags", ["--keys 500000 --value-size 2KB", "--entries 500000 --size 2048"]
)
def test_half_a_million_values_of_2_kb_need_2_to_3_gb(flags):
    assert 2 * 2**30 < plan(*flags.split())["redis_bytes"] < 3e9


@pytest.mark.parametrize("size", [30, 500, 2048])
def test_the_memory_in_use_is_near_what_redis_takes(redis_server, size):
    before = redis_server.client.info()["used_memory"]
    entry = f"string.rep('k', 35) .. i, string.rep('v', {size + 74}), 'EX', 1000"
    redis_server.client.eval(f"for i = 1, 20000 do redis.call('SET', {entry}) end", 0)
    used = redis_server.client.info()["used_memory"] - before
    planned = plan("--keys", 20000, "--value-size", size)["redis_used_bytes"]
    assert planned == pytest.approx(used, rel=0.2)


def test_a_filter_takes_what_the_formula_says():
    planned = plan("--keys", 10_000_000, "--error-rate", "1%")
    assert planned["filter_bytes"] == pytest.approx(10_000_000 * 9.585 / 8, rel=0.03)


@pytest.mark.parametrize(
    "flags",
    ["--size 2KB", "--keys 5 --size two", "--keys 5 --error-rate 0", "--keys 5 --memory 1GB"],
)
def test_what_makes_no_plan_is_a_misuse(flags):
    assert seawall("plan", *flags.split()).returncode == 2


def test_an_idle_node_gives_no_forecast(shop):
    done = seawall("plan", "-c", shop.config_path)
    assert done.returncode == 1 and "too few reads" in done.stderr


def test_the_forecast_is_within_3_points_of_real_runs(sqlite, start_node, dial):
    query = "SELECT printf('%.*c', 100 + {id} % 9 * 100, 'x') AS v"
    cache = {"key": "k:{id}", "query": query, "value": "v", "filter": "off", "deadline": "30s"}
    names = [f"k:{rank}" for rank in zipf(50_000, 0.9, 160_000)]
    real, forecasts = {}, []
    for megabytes in (2, 8):
        node = start_node(f"memory: {megabytes}MB\n" + sqlite.config({"k": cache}))
        read_all(dial(node), names, depth=50)
        real[megabytes << 20] = node.metric("memory_hits", cache="k") / len(names)
        forecasts.append(plan("-c", node.config_path, "--memory", "2MB, 8MB")["forecast"])
    assert real[8 << 20] > real[2 << 20] + 0.1
    for forecast in forecasts:
        ratios = {row["memory_bytes"]: row["hit_ratio"] for row in forecast}
        assert ratios == pytest.approx(real, abs=0.03)
