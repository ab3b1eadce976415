"""Metrics, the history, the log, alerts, and the shipped rules and dashboard."""

import json
import queue
import re
import subprocess
import urllib.request

import pytest

from support.fleet import frozen
from support.node import ROOT, seawall
from support.process import wait_until
from support.wire import is_error

RULES = ROOT / "packaging/prometheus/alerts.yml"
DASHBOARD = ROOT / "packaging/grafana/seawall.json"
KEYS = [f"product:{n}" for n in range(1, 101)]


def scrape(node):
    with urllib.request.urlopen(f"http://127.0.0.1:{node.http_port}/metrics") as response:
        lines = response.read().decode().splitlines()
    return {line.split()[0]: float(line.split()[1]) for line in lines if line[0] != "#"}


def promtool(*arguments):
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_tier_times_the_reads_that_it_answers(start_shop, redis_server):
    top = f"redis: {redis_server.url}\nredis_timeout: 10s\n"
    first, second = start_shop(top=top), start_shop(top=top)
    first.client.mget(KEYS)
    second.client.mget(KEYS)
    for node, used, unused in [(first, "origin", "redis"), (second, "redis", "origin")]:
        assert node.metric(f"{used}_read_us_count", "product") == 100
        assert node.metric(f"{used}_read_us_sum", "product") > 0
        assert node.metric(f"{unused}_read_us_count", "product") == 0
    assert first.metric("batch_keys_sum", origin="db") == 100
    assert first.metric("queue_wait_us_count", origin="db") == 100
    assert first.metric("query_us_count", origin="db") == first.metric("queries", origin="db")
    wait_until(lambda: first.client.get(KEYS[0]) and first.metric("memory_read_ns_sum", "product"))
    assert first.metric("memory_read_ns_count", "name") == 0


def test_the_history_has_each_read_in_one_second(shop, dial):
    wire = dial(shop)
    for _ in range(3):
        shop.client.mget(KEYS)

    def history():
        series = json.loads(wire.call("SW.REPORT", "history"))
        return sum(series["memory"]) == 200 and series

    series = wait_until(history, "the second to end")
    assert sum(series["origin"]) == 100 and any(series["origin_p99_ms"])
    assert len({len(values) for values in series.values()}) == 1
    assert len(json.loads(wire.call("SW.REPORT", "history", 1))["time_ms"]) == 1
    for words in [["history", "0"], ["history", 1, 2], ["nothing"], ["x" * 5000]]:
        assert is_error(wire.call("SW.REPORT", *words), "ERR")


def test_every_shard_is_measured_and_a_frozen_one_holds_up_no_other(start_shop, redis_servers):
    cluster = redis_servers.cluster()
    node = start_shop(top=f"redis: {cluster.url}\n")
    owner = cluster.owner_of("brief")

    def ups():
        return sorted(value for name, value in scrape(node).items() if "redis_up{" in name)

    wait_until(lambda: ups() == [1, 1, 1], "every shard")
    owner.client.set("brief", "x", px=1)
    expired = f'seawall_redis_expired_keys_total{{shard="{owner.address}"}}'
    wait_until(lambda: scrape(node)[expired] == 1, "the expiry")
    with frozen(owner):
        wait_until(lambda: ups() == [0, 1, 1], "the loss")


def test_the_log_can_be_json(start_shop):
    node = start_shop(top="log_format: json\n")
    node.stop()
    lines = [json.loads(line) for line in node.log.splitlines()]
    assert all(set(line) == {"time", "level", "message"} for line in lines)
    assert lines[-1]["message"] == "stopping on SIGTERM"


@pytest.fixture
def posts(service):
    """What the service is sent as JSON. It refuses the first."""
    bodies = queue.Queue()

    def answer(request):
        assert request.headers["Content-Type"] == "application/json"
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        request.reply(500 if len(service.paths) == 1 else 204)
        bodies.put(body)

    service.answer = answer
    return bodies


@pytest.mark.concurrent
def test_an_alert_is_posted_when_it_begins_and_when_it_ends(start_shop, service, posts):
    node = start_shop(top="alerts: {window: 1s}\n")
    webhook = f"{service.url}/hook/s3cret?token=s3cret"
    alerts = {"webhook": webhook, "window": "2s", "origin_rate": "1/h", "hit_ratio": "off",
              "latency": "off"}
    text = node.config_path.read_text()
    node.config_path.write_text(text.replace("{window: 1s}", json.dumps(alerts)))
    node.client.execute_command("SW.RELOAD")
    node.client.get(KEYS[0])

    refused, began, ended = (posts.get(timeout=30) for _ in range(3))
    assert refused == began
    assert (began["alert"], began["origin"], began["status"]) == ("origin_rate", "db", "firing")
    assert (ended["alert"], ended["status"]) == ("origin_rate", "resolved")
    assert began["value"] > began["threshold"] > ended["value"]
    node.stop()
    assert service.paths == ["/hook/s3cret?token=s3cret"] * 3
    assert "status 500" in node.log and "s3cret" not in node.log


def test_a_webhook_that_hangs_holds_up_neither_alerts_nor_the_stop(start_shop, service):
    service.answer = lambda request: service.ended.wait()
    node = start_shop(top=f"alerts: {{webhook: '{service.url}', window: 1s, origin_rate: 1/h}}\n")
    node.client.get(KEYS[0])
    wait_until(lambda: service.paths and "origin_rate ended" in node.log, "the alert's end")
    assert node.stop() == 0 and len(service.paths) == 1


@pytest.mark.parametrize("alerts, cause", [
    ("ftp://127.0.0.1/s3cret", "webhook must be an http"),
    ("{webhook: s3cret}", "webhook must be an http"),
    ("{fragmentation: 50%}", "fragmentation must be a number above 1"),
    ("{hit_ratio: 0.8}", "hit_ratio must be a share"),
])
def test_bad_alerts_are_refused_without_their_secret(tmp_path, alerts, cause):
    (tmp_path / "seawall.yaml").write_text(f"alerts: {alerts}\n")
    result = seawall("check", "--offline", cwd=tmp_path)
    assert result.returncode == 1 and cause in result.stderr and "s3cret" not in result.stderr


def test_the_rules_and_the_dashboard_are_valid_and_name_only_metrics_that_exist(
        start_shop, redis_server, tmp_path):
    promtool("check", "rules", RULES)
    queries = [target["expr"] for panel in json.loads(DASHBOARD.read_text())["panels"]
               for target in panel.get("targets", [])]
    rules = [{"record": f"panel_{n}", "expr": query.replace("$__rate_interval", "1m")}
             for n, query in enumerate(queries)]
    (tmp_path / "panels.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "panels.yml")

    node = start_shop(top=f"redis: {redis_server.url}\n")
    wait_until(lambda: any("redis_up" in name for name in scrape(node)), "Redis's figures")
    named = set(re.findall(r"seawall_\w+", RULES.read_text() + DASHBOARD.read_text()))
    assert len(named) > 30
    assert named - {name.split("{")[0] for name in scrape(node)} == set()
