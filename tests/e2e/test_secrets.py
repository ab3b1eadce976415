"""No secret, and no key of a sensitive cache, is in anything that Seawall shows or saves.

Each is planted as `s3cret-PLACE`, so a failure says which has leaked.
"""

import base64
import http.client
import json
import os
import re
import subprocess

import pytest
import redis

from support.database_servers import PASSWORD
from support.node import PROGRAM
from support.process import free_port, wait_until

NODE_PASSWORD = "s3cret-node"
ENVIRONMENT = {"TOKEN": "s3cret-variable"}
KEY = "s3cret-key"
REPORTS = ["doctor", "history", "hot", "missed", "big", "expiry", "trace"]


def assert_clean(outputs):
    assert {source: re.search(r".{0,150}s3cret.{0,30}", text)[0]
            for source, text in outputs.items() if "s3cret" in text} == {}


def run_all(folder, commands):
    """Runs commands of the program side by side, and gives what each printed."""
    children = {
        " ".join(words).replace("s3cret", "..."): subprocess.Popen(
            [PROGRAM, *words], cwd=folder, env={**os.environ, **ENVIRONMENT}, text=True,
            errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        for words in commands
    }
    outputs = {name: child.communicate(timeout=60)[0] for name, child in children.items()}
    assert all(outputs.values()) and all(child.returncode >= 0 for child in children.values())
    return outputs


def reply_to(node, *words):
    try:
        return repr(node.client.execute_command(*words))
    except redis.RedisError as error:
        return str(error)


def fetch(node, path, password=NODE_PASSWORD):
    connection = http.client.HTTPConnection("127.0.0.1", node.http_port, timeout=30)
    connection.request("GET", path, headers={"Authorization": f"Bearer {password}"})
    response = connection.getresponse()
    text = f"{response.status} {response.headers} {response.read().decode(errors='replace')}"
    connection.close()
    return text


def everything_shown_by(node):
    """Asks the node all that it can tell, stops it, and adds its log and files."""
    asked = [["INFO", "everything"], ["CONFIG", "GET", "*"], ["CONFIG", "GET", "RequirePass"],
             ["CLIENT", "LIST"], ["SW.RELOAD"]]
    outputs = {" ".join(words): reply_to(node, *words) for words in asked}
    for path in ["/", "/metrics", *(f"/v1/reports/{name}" for name in REPORTS)]:
        outputs[path] = fetch(node, path)
        assert outputs[path].startswith("200"), outputs[path]
    outputs["a wrong bearer"] = fetch(node, "/", "s3cret-guess")
    outputs["a wrong AUTH"] = reply_to(node, "AUTH", "s3cret-guess")
    outputs |= run_all(node.folder, [
        ["check"], ["doctor"], ["report", "-o", "report.html"], ["report", "--json"],
        ["keys", "--hot", "--missed", "--big", "--expiry", "--names"],
    ])
    node.stop()
    files = [path for path in node.folder.rglob("*") if path.is_file() and path != node.config_path]
    return outputs | {path.name: path.read_text(errors="replace") for path in files}


@pytest.mark.parametrize("outcome", ["accepted", "refused", "unreachable"])
def test_no_secret_is_shown(outcome, postgres, mysql, redis_servers, start_service, start_node):
    closed = free_port() if outcome == "unreachable" else None
    service, hook = start_service(), start_service()

    def url_of(database, place):
        return database.url_with(closed, PASSWORD if outcome == "accepted" else f"s3cret-{place}")

    def address(port):
        return f"127.0.0.1:{closed or port}"

    if outcome == "accepted":
        port = redis_servers.standalone(requirepass="s3cret-redis").port
        shared = f"redis://default:s3cret-redis@{address(port)}"
    else:
        port = redis_servers.sentinels(password="s3cret-sentinel").sentinels[0].port
        shared = (f"redis+sentinel://s3cret-primary@{address(port)}/shop"
                  "?sentinel_password=s3cret-sentinel")
        service.answer = lambda got: got.reply(401, f"{got.path} {got.headers}".encode())

    origins = {
        database.kind: {"url": url_of(database, "url") + query, "timeout": "20s",
                        "replicas": url_of(database, "replica"), "feed": url_of(database, "feed")}
        for database, query in [(postgres, "?sslpassword=s3cret-option"), (mysql, "")]
    }
    origins["api"] = {
        "url": f"http://app:s3cret-basic@{address(service.server_port)}/s3cret-base",
        "headers": {"X-Key": "s3cret-header", "X-Token": "Bearer ${TOKEN}"}, "timeout": "20s",
    }
    caches = {name: {"key": name + ":{id}", "origin": name, "table": "product", "deadline": "25s"}
              for name in origins}
    caches["api"]["path"] = "/%s/{id}?key=${TOKEN}" % caches["api"].pop("table")
    webhook = f"http://app:s3cret-hook@{address(hook.server_port)}/s3cret-path?t=${{TOKEN}}"
    config = {"redis": shared, "origins": origins, "caches": caches,
              "alerts": {"webhook": webhook, "window": "1s", "origin_rate": "1/h"}}
    for database in postgres, mysql:
        database.create_products()
    if outcome == "accepted":
        service.always(200, b"a product")
    hook.answer = lambda got: got.reply(204 if outcome == "accepted" else 401,
                                        headers={"Connection": "close", "X-Asked": got.path})
    node = start_node("".join(f"{name}: {json.dumps(value)}\n" for name, value in config.items()),
                      password=NODE_PASSWORD, env=ENVIRONMENT)

    outputs = {name: reply_to(node, "GET", f"{name}:1") for name in origins}
    assert all(("UNAVAILABLE" in reply) == (outcome != "accepted") for reply in outputs.values())
    for name in origins:
        outputs[f"explain {name}"] = reply_to(node, "SW.EXPLAIN", f"{name}:1")
        outputs[f"HTTP {name}"] = fetch(node, f"/v1/keys/{name}:2")
    outputs["passed through"] = reply_to(node, "SET", "plain", 1)
    wait_until(lambda: hook.paths if outcome == "accepted" else "the webhook did not" in node.log)
    outputs |= run_all(node.folder, [
        ["init", "-c", "-", origins["postgres"]["url"]], ["init", origins["api"]["url"]],
        ["init", "-c", "drafted.yaml", origins["mysql"]["url"]], ["warm", "mysql", "--limit", "1"],
    ])
    outputs |= everything_shown_by(node)
    assert_clean(outputs)
    encoded = base64.b64encode(b"app:s3cret-basic").decode()
    assert not any(encoded in text for text in outputs.values())


MISTYPED = [
    "password: 's3cret-unclosed",
    "password: s3cret-a: s3cret-b",
    "password: [s3cret-list]",
    "password: s3cret-first\npassword: s3cret-second",
    "pasword: s3cret-misspelled",
    "password:\n\ts3cret-tab",
    'password: "s3cret-\\q"',
    "password: ${s3cret-default",
    "threads: ${TOKEN}",
    "redis: redis://app:s3cret-no-host",
    "redis: redis:/:s3cret-one-slash@127.0.0.1:1",
    "redis: redis://127.0.0.1:1?password=s3cret-option",
    "redis: redis://127.0.0.1:1/0?s3cret-bare",
    "redis: redis+sentinel://127.0.0.1:1/shop&sentinel_password=s3cret-ampersand",
    "origins: {a: {url: postgres://app:a,s3cret-comma@127.0.0.1:1/shop}}",
    "origins: {a: {url: 'host=127.0.0.1 port=1 password=s3cret-keywords'}}",
    "origins: {a: {url: 'jdbc:mysql://127.0.0.1:1/shop?password=s3cret-jdbc'}}",
    "origins: {a: {url: 'mysql://127.0.0.1:1/shop?password=s3cret-option'}}",
    "origins: {a: {url: 'mysql://app:s3cret-go@tcp(127.0.0.1:1)/shop'}}",
    "origins: {a: {url: 'postgres://127.0.0.1:1/shop;password=s3cret-semicolon'}}",
    "origins: {a: {url: 'postgres://127.0.0.1:1/shop?pasword=s3cret-misspelled'}}",
    "origins: {a: {url: 'sqlite:shop.db', feed: 'mysql://app:s3cret-feed@127.0.0.1:1'}}",
    "origins: {a: {url: 'http://127.0.0.1:1?token=s3cret-query'}}",
    "origins: {a: {url: 'http://127.0.0.1:1', headers: {X-Key s3cret-header}}}",
    "origins: {a: {url: 'http://127.0.0.1:1', headers: ['X-Key: s3cret-header']}}",
    "origins: {a: {url: 'http://127.0.0.1:1'}}\n"
    "caches: {a: {key: 'a:{id}', origin: a, path: '/{di}?key=${TOKEN}'}}",
    "alerts: htps://127.0.0.1:1/s3cret-webhook",
    "alerts: {webhook: 'http://127.0.0.1:1', window: 'http://127.0.0.1:1/s3cret-misplaced'}",
]


def test_a_mistyped_file_is_refused_without_its_secret(start_node, tmp_path):
    for number, text in enumerate(MISTYPED):
        (tmp_path / f"{number}.yaml").write_text(text)
    outputs = run_all(tmp_path, [["check", "--offline", "-c", f"{number}.yaml"]
                                 for number in range(len(MISTYPED))])
    assert [text for text, out in zip(MISTYPED, outputs.values()) if "seawall: " not in out] == []
    node = start_node("", env=ENVIRONMENT)
    for number, text in enumerate(MISTYPED):
        node.write_config(text)
        outputs[f"reload {number}"] = reply_to(node, "SW.RELOAD")
    outputs |= run_all(tmp_path, [
        ["init", "postgres:/app:s3cret-operand@127.0.0.1:1"],
        ["postgres://app:s3cret-command@127.0.0.1:1"],
        ["check", "postgres://app:s3cret-operand@127.0.0.1:1"],
        ["init", "--url=postgres://app:s3cret-flag@127.0.0.1:1"],
    ])
    assert_clean(outputs | {"log": node.log})


def test_no_key_of_a_sensitive_cache_is_shown(database, redis_server, service, start_node):
    database.execute("CREATE TABLE account (id VARCHAR(40), name TEXT)")
    database.insert("account", [(f"{KEY}-big", "x" * 20000),
                                *[(f"{KEY}-twice", "a")] * 2])
    failing = {"postgres": "SELECT CAST(id AS int) FROM account WHERE id = {id}",
               "mysql": "SELECT extractvalue(1, concat('~', id)) FROM account WHERE id = {id}",
               "sqlite": "SELECT json_extract(1, id) FROM account WHERE id = {id}"}
    service.answer = lambda got: got.reply(500, got.path.encode())
    caches = {
        "account": {"table": "account", "compress": "off", "pin": [f"account:{KEY}-twice"]},
        "small": {"table": "account", "max_value": "1KB"},
        "number": {"table": "account", "params": {"id": "int"}},
        "failing": {"query": failing[database.kind]},
        "remote": {"origin": "api", "path": "/{id}"},
    }
    config = database.config({name: {"key": name + ":{id}", "sensitive": True, **options}
                              for name, options in caches.items()}, breaker="off")
    config = config.replace("origins:\n", f"origins:\n  api: {{url: '{service.url}'}}\n")
    config += "  session: {key: 'session:{id}', mode: aside, sensitive: true}\n"
    node = start_node(f"redis: {redis_server.url}\n{config}", password=NODE_PASSWORD)

    outputs = {}
    for name in [*caches, "session"]:
        for case in ["big", "twice", "absent"]:
            key = f"{name}:{KEY}-{case}"
            for words in ["GET"], ["SW.EXPLAIN"], ["HGET", "name"], ["SET", "x" * 20000], ["INCR"]:
                outputs[f"{words[0]} {name} {case}"] = reply_to(node, words[0], key, *words[1:])
            outputs[f"HTTP {name} {case}"] = fetch(node, f"/v1/keys/{key}")
    # A row is its reader's to see.
    outputs = {source: text for source, text in outputs.items() if '{"id":' not in text}
    assert "UNAVAILABLE" in outputs["GET failing big"]
    node.client.mget([f"account:{KEY}-{n}" for n in range(200)])
    assert "penetration" in fetch(node, "/v1/reports/doctor")
    (node.folder.parent / "keys").write_text(f"number:{KEY}\n")
    outputs |= run_all(node.folder, [["warm", "number", "--keys", "../keys"]])
    assert_clean(outputs | everything_shown_by(node))
