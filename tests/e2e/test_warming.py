"""Pinned keys, the saved hot keys, and `seawall warm`."""

import json

import pytest

from support.node import seawall
from support.process import wait_until

PRODUCT = {"key": "product:{id}", "table": "product"}


def source_of(node, key):
    fields = node.client.execute_command("SW.GET", key)
    return fields[fields.index(b"source") + 1].decode()


def test_a_pinned_key_is_loaded_unasked_and_outlasts_eviction(sqlite, start_node):
    sqlite.create_products(40000)
    cache = {**PRODUCT, "pin": ["product:40000"]}
    node = start_node("memory: 1MB\n" + sqlite.config({"product": cache}, double_delete="0s"))
    wait_until(lambda: node.metric("memory_entries") == 1)
    sqlite.execute("UPDATE product SET name = 'new' WHERE id = 40000")
    node.client.delete("product:40000")
    wait_until(lambda: node.metric("memory_entries") == 1)

    node.client.mget(f"product:{n // 2}" for n in range(2, 80000))
    assert node.metric("memory_evictions") > 10000
    assert source_of(node, "product:40000") == "memory"
    assert b"new" in node.client.get("product:40000")


@pytest.mark.concurrent
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_restarted_node_warms_itself_but_saves_no_secret(sqlite, start_node, ending):
    sqlite.create_products(1000)
    secret = {"key": "secret:{id}", "table": "product", "sensitive": True}
    node = start_node(sqlite.config({"product": PRODUCT, "secret": secret}))
    node.client.mget(["secret:1", "product:0"] + [f"product:{n}" for n in range(1, 601)])
    saved = node.folder / "state" / "hot-keys"
    if ending == "kill":
        wait_until(lambda: saved.exists() and saved.read_bytes().count(b"product:") == 600)
    getattr(node, ending)()
    assert b"secret" not in saved.read_bytes() and b"product 1" not in saved.read_bytes()

    node.start()
    wait_until(lambda: "warmed 600" in node.log)
    assert source_of(node, "product:600") == "memory"
    assert node.metric("queries", origin="db") <= 10


def test_a_damaged_list_of_hot_keys_warms_what_it_can(sqlite, start_node):
    sqlite.create_products()
    node = start_node(sqlite.config())
    node.client.mget("product:1", "product:2")
    node.stop()
    saved = node.folder / "state" / "hot-keys"
    saved.write_bytes(saved.read_bytes()[:-1])
    node.start()
    wait_until(lambda: "warmed 1 " in node.log)


def test_warm_loads_a_whole_table_in_batches(database, start_node):
    database.create_products(20000)
    node = start_node(database.config(), password="sesame")
    result = seawall("warm", "product", "-c", node.config_path, "--json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["loaded"] == 20000
    assert "100% 20000/20000" in result.stderr
    assert node.metric("memory_entries") == 20000
    assert node.metric("queries", origin="db") < 250


def test_warm_takes_a_file_of_keys_and_reports_the_bad_ones(sqlite, start_node, tmp_path):
    sqlite.create_products()
    node = start_node(sqlite.config())
    keys = tmp_path / "keys.txt"
    keys.write_bytes(b"\xef\xbb\xbfproduct:1\r\n\r\n product:2 \r\nproduct:x\r\nproduct:99")
    result = seawall("warm", "product", "-c", node.config_path, "--keys", keys)
    assert (result.returncode, result.stdout) == (1, "Loaded 2 of 4 keys into product.\n")
    assert "1 keys were invalid" in result.stderr and "INVALIDKEY" in result.stderr


@pytest.mark.parametrize("content, cause", [
    ("product:1\r\nproduct:2\r\n".encode("utf-16"), "UTF-16"),
    (b"product:1\rproduct:2\r", "not CR alone"),
])
def test_a_file_of_keys_that_would_be_misread_is_refused(sqlite, start_node, tmp_path, content,
                                                         cause):
    sqlite.create_products()
    node = start_node(sqlite.config())
    keys = tmp_path / "keys.txt"
    keys.write_bytes(content)
    for done in [seawall("warm", "product", "-c", node.config_path, "--keys", keys),
                 seawall("plan", "--trace", keys, "--entries", 10)]:
        assert done.returncode == 1 and f"{keys}:1: " in done.stderr and cause in done.stderr


def test_warm_says_what_is_missing(sqlite, start_node):
    sqlite.create_products()
    node = start_node(sqlite.config())
    assert "no cache named 'prodcut'" in seawall("warm", "prodcut", "-c", node.config_path).stderr
    node.stop()
    result = seawall("warm", "product", "-c", node.config_path)
    assert result.returncode == 1 and "no node answers" in result.stderr
