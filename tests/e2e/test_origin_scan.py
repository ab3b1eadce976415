"""A filter gets every key from the database, over several pages."""

import uuid

from support.process import wait_until

ROWS = 13000  # the first two pages hold fewer


def test_each_key_is_listed_once(database, start_node):
    uuid_type = "uuid" if database.kind == "postgres" else "CHAR(36)"
    database.execute(
        f"CREATE TABLE t (id BIGINT PRIMARY KEY, shop INTEGER, sku VARCHAR(20), token {uuid_type})",
        "CREATE INDEX by_sku ON t (sku, shop)",
    )
    database.insert("t", (
        (n * 2**49 - 2**62, n // 2 if n else None, f"é{n % 3}", str(uuid.UUID(int=n * 3**70)))
        for n in range(ROWS)
    ))
    trusted = {"table": "t", "filter": "trusted"}
    caches = {
        "id": ({"key": "id:{id}", **trusted}, ROWS),
        "token": ({"key": "token:{token}", **trusted}, ROWS),
        "pair": ({"key": "pair:{shop}:{sku}", **trusted}, ROWS - 1),
        "shop": ({"key": "shop:{shop}", "rows": "many", **trusted}, ROWS // 2),
        "listed": ({
            "key": "listed:{shop}", "query": "SELECT max(id) FROM t WHERE shop = {shop}",
            "filter": {"mode": "trusted", "keys": "SELECT shop FROM t WHERE shop >= 500; -- open"},
        }, ROWS // 2 - 500),
        "text": ({
            "key": "text:{token}", "query": "SELECT id FROM t WHERE token = {token}",
            "filter": {"mode": "trusted", "keys": "SELECT t.token FROM t WHERE shop IS NOT NULL"},
        }, ROWS - 1),
    }
    node = start_node(database.config({name: cache for name, (cache, _) in caches.items()}))
    for name, (_, count) in caches.items():
        wait_until(lambda: node.metric("filter_complete", cache=name), f"the filter of {name}")
        assert node.metric("filter_keys", cache=name) == count
        assert node.metric("filter_queries", cache=name) > 1


def test_a_filter_is_never_complete_under_a_collation_that_folding_lacks(mysql, start_node):
    mysql.execute("CREATE TABLE t (id VARCHAR(9) COLLATE utf8mb4_swedish_ci PRIMARY KEY)",
                  "CREATE TABLE plain (id VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY)")
    caches = {"t": {"key": "t:{id}", "table": "t", "filter": "trusted"}}
    for name, read, listed in [("listed", "plain", "t"), ("read", "t", "plain")]:
        caches[name] = {"key": name + ":{id}", "query": f"SELECT 1 FROM {read} WHERE id = {{id}}",
                        "filter": {"mode": "trusted", "keys": f"SELECT id FROM {listed}"}}
    node = start_node(mysql.config(caches))
    for name in caches:
        wait_until(lambda: node.metric("filter_builds", cache=name))
        assert node.metric("filter_complete", cache=name) == 0
