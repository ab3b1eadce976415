"""The database's own changes reach every node, with no DEL."""

import contextlib
import json
import threading
import time

import pytest

from support.fleet import source_of
from support.process import wait_until

PRODUCT = {"key": "product:{id}", "table": "product", "value": "name"}


def test_every_kind_of_change_reaches_every_node(fed_database, follow):
    db = fed_database
    db.execute(
        "CREATE TABLE seller (id INTEGER PRIMARY KEY)",
        """CREATE TABLE product (id INTEGER PRIMARY KEY, name VARCHAR(100), seller_id INTEGER,
           FOREIGN KEY (seller_id) REFERENCES seller (id) ON DELETE CASCADE ON UPDATE CASCADE)""",
        "INSERT INTO seller VALUES (1), (2)",
        "INSERT INTO product VALUES (1, 'a', 1), (2, 'b', 1), (3, 'c', 2), (4, 'd', 1)",
    )
    fleet = follow(db, {"product": {"key": "product:{id}", "table": "product"}}, count=3)
    keys = [f"product:{n}" for n in range(1, 8)]

    def change(statement):
        before = fleet.read(*keys)
        db.execute(statement)
        rows = {row[0]: row for row in db.execute("SELECT * FROM product")}
        after = fleet.heard(*keys)
        assert after != before
        assert [value and tuple(json.loads(value).values()) for value in after] == [
            rows.get(n) for n in range(1, 8)
        ], statement

    clears = fleet.total("feed_clears")
    change("INSERT INTO product VALUES (5, 'e', 1)")
    change("UPDATE product SET name = 'A' WHERE id = 1")
    change("DELETE FROM product WHERE id = 2")
    change("UPDATE product SET id = 6 WHERE id = 4")
    assert fleet.total("feed_clears") == clears
    change("UPDATE seller SET id = 9 WHERE id = 1")
    change("DELETE FROM seller WHERE id = 2")
    change("ALTER TABLE product ADD COLUMN stock INTEGER DEFAULT 7")
    change("ALTER TABLE product DROP COLUMN name")
    change("UPDATE product SET stock = 8 WHERE id = 5")
    change("TRUNCATE TABLE product")


def test_a_change_leaves_other_keys_and_a_rollback_leaves_all(fed_database, follow):
    fed_database.create_products()
    fleet = follow(fed_database)
    fleet.read("product:1", "product:2")
    fed_database.execute("BEGIN", "UPDATE product SET name = 'never' WHERE id = 2", "ROLLBACK",
                         "UPDATE product SET name = 'new' WHERE id = 1")
    assert fleet.heard("product:1") == ["new"]
    assert [source_of(node, "product:2") for node in fleet.nodes] == ["memory", "memory"]


def test_keys_are_composite_and_folded_whatever_their_pattern(fed_database, follow):
    db = fed_database
    db.execute("""CREATE TABLE stock (shop VARCHAR(20), day DATE, amount VARCHAR(9),
                  PRIMARY KEY (shop, day))""",
               "INSERT INTO stock VALUES ('Zoë', '2024-03-01', '1')")
    cache = {"key": "stock:{shop}:{day}", "table": "stock", "value": "amount"}
    fleet = follow(db, {"stock": cache})
    keys = ["stock:Zoë:2024-03-01", "stock:Zoë:2024-03-02"]
    assert fleet.read(*keys) == ["1", None]
    clears = fleet.total("feed_clears", "stock")
    db.execute("UPDATE stock SET day = '2024-03-02'")
    assert fleet.heard(*keys) == [None, "1"]
    assert fleet.total("feed_clears", "stock") == clears


@pytest.mark.concurrent
def test_the_three_forms_of_watch(fed_database, follow):
    db = fed_database
    db.execute(
        "CREATE TABLE product (id INTEGER PRIMARY KEY, seller_id INTEGER)",
        "CREATE TABLE sku (id INTEGER PRIMARY KEY, product_id INTEGER, price INT, views INT)",
        "CREATE TABLE seller (id INTEGER PRIMARY KEY, name VARCHAR(9))",
        "CREATE TABLE currency (sign VARCHAR(3) PRIMARY KEY)",
        "INSERT INTO product VALUES (1, 1), (2, 1), (3, 2)",
        "INSERT INTO sku VALUES (11, 1, 5, 0), (12, 2, 6, 0), (13, 3, 7, 0), (14, 3, 1, 0)",
        "INSERT INTO seller VALUES (1, 'ann'), (2, 'bob')",
        "INSERT INTO currency VALUES ('$')",
    )
    db.log_whole_rows("sku")
    page = {
        "key": "page:{id}",
        "value": "line",
        "query": """SELECT CONCAT(s.name, sign, (SELECT sum(price) FROM sku
                    WHERE product_id = p.id)) AS line FROM product p, seller s, currency
                    WHERE s.id = p.seller_id AND p.id = {id}""",
        "watch": [
            {"table": "product"},
            {"table": "sku", "key": {"id": "product_id"}, "columns": ["price"]},
            {"table": "seller", "keys": "SELECT id FROM product WHERE seller_id = {id}"},
            {"table": "currency", "clear": True},
        ],
    }
    fleet = follow(db, {"page": page})
    keys = ["page:1", "page:2", "page:3"]

    def change(statement, values, loads):
        before = fleet.total("loads", "page")
        db.execute(statement)
        assert fleet.heard(*keys) == values
        assert fleet.total("loads", "page") - before == loads, statement

    assert fleet.read(*keys) == ["ann$5", "ann$6", "bob$8"]
    change("UPDATE sku SET price = 9 WHERE id = 11", ["ann$9", "ann$6", "bob$8"], 1)
    change("UPDATE sku SET views = 1", ["ann$9", "ann$6", "bob$8"], 0)
    change("UPDATE sku SET product_id = 2 WHERE id = 14", ["ann$9", "ann$7", "bob$7"], 2)
    change("UPDATE seller SET name = 'amy' WHERE id = 1", ["amy$9", "amy$7", "bob$7"], 2)
    change("UPDATE product SET seller_id = 1 WHERE id = 3", ["amy$9", "amy$7", "amy$7"], 1)
    change("UPDATE currency SET sign = '#'", ["amy#9", "amy#7", "amy#7"], 3)


def test_a_keys_query_that_fails_clears_the_cache(fed_database, follow):
    fed_database.create_products()
    watch = [{"table": "product", "keys": "SELECT id FROM nowhere WHERE id = {id}"}]
    fleet = follow(fed_database, {"product": {**PRODUCT, "watch": watch}})
    fleet.read("product:1")
    fed_database.execute("UPDATE product SET name = 'new' WHERE id = 1")
    assert fleet.heard("product:1") == ["new"]
    assert "its keys query failed" in fleet.leader().log


def test_a_huge_transaction_becomes_a_clear(fed_database, follow):
    fed_database.create_products(40000)
    fleet = follow(fed_database)
    fleet.read("product:1", "product:40000")
    fed_database.execute("UPDATE product SET name = 'new'")
    assert fleet.heard("product:1", "product:40000") == ["new", "new"]
    assert fleet.total("feed_invalidations") == 0


def test_nothing_is_invalidated_before_it_is_visible(fed_database, follow):
    db = fed_database
    db.create_products()
    fleet = follow(db)
    with contextlib.closing(db.server.connect(db.name)) as connection:
        update = "UPDATE product SET name = 'new' WHERE id = 1"
        writer = threading.Thread(target=connection.cursor().execute, args=[update])
        with db.absent_standby() as await_held:
            writer.start()
            await_held()
            node = fleet.nodes[0]
            wait_until(lambda: node.metric("feed_lag_ms", "product") > 1200, "the feed to wait")
            assert fleet.read("product:1") == ["product 1"]
            assert fleet.total("feed_invalidations") == 0
        writer.join()
    assert fleet.heard("product:1") == ["new"]


def test_a_new_cache_waits_for_a_commit_that_the_feed_had_passed_over(fed_mysql, follow):
    db = fed_mysql
    db.create_products()
    db.execute("CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT)",
               "INSERT INTO item VALUES (1, 'old')")
    fleet = follow(db, count=1)
    [node] = fleet.nodes
    caches = {"product": PRODUCT, "item": {**PRODUCT, "key": "item:{id}", "table": "item"}}
    with contextlib.closing(db.server.connect(db.name)) as connection:
        update = "UPDATE item SET name = 'new'"
        writer = threading.Thread(target=connection.cursor().execute, args=[update])
        with db.absent_standby() as await_held:
            writer.start()
            await_held()
            fleet.settle()
            node.write_config(fleet.config(db, caches))
            node.client.execute_command("SW.RELOAD")
            late = time.monotonic() + 0.5  # what a new cache loads at first is short-lived
            wait_until(lambda: (node.metric("feed_confirmed", "item") and time.monotonic() > late)
                       or node.metric("feed_lag_ms", "product") > 1200, "the feed to go on or wait")
            assert fleet.read("item:1") == ["old"]
        writer.join()
    assert fleet.heard("item:1") == ["new"]


def test_a_new_leader_resumes_where_the_last_left_off(fed_database, follow):
    fed_database.create_products()
    fleet = follow(fed_database, count=3)
    for number, end in enumerate(["stop", "kill"], 1):
        fleet.read("product:1", "product:2", "product:9")
        getattr(fleet.leader(), end)()
        fed_database.execute(f"UPDATE product SET name = 'new' WHERE id = {number}")
        assert fleet.heard(f"product:{number}") == ["new"]
        assert source_of(fleet.running[0], "product:9") == "memory"


def test_a_lost_position_is_a_gap_that_mends_itself(fed_database, follow):
    fed_database.create_products()
    fleet = follow(fed_database, count=1)
    [node] = fleet.nodes
    fleet.read("product:1")
    node.stop()
    fed_database.execute("UPDATE product SET name = 'new' WHERE id = 1")
    fed_database.lose_position()
    node.start()
    assert fleet.heard("product:1") == ["new"]
    assert node.metric("feed_gaps", origin="db") == 1 and "after a gap" in node.log


def test_a_schema_that_changes_while_the_feed_is_away_gives_no_wrong_key(fed_database, follow):
    db = fed_database
    db.execute("CREATE TABLE product (old INTEGER, id INTEGER PRIMARY KEY, name VARCHAR(9))",
               "INSERT INTO product VALUES (2, 1, 'a'), (1, 2, 'b')")
    fleet = follow(db, count=1)
    [node] = fleet.nodes
    fleet.read("product:1", "product:2")
    node.stop()
    db.execute("UPDATE product SET name = 'A' WHERE id = 1", "ALTER TABLE product DROP COLUMN old",
               "UPDATE product SET name = 'B' WHERE id = 2")
    node.start()
    assert fleet.heard("product:1", "product:2") == ["A", "B"]


def test_a_view_and_a_query_without_watch_do_not_count_as_covered(fed_database, follow):
    fed_database.create_products()
    fed_database.execute("CREATE VIEW offer AS SELECT * FROM product")
    caches = {
        "product": PRODUCT,
        "offer": {**PRODUCT, "key": "offer:{id}", "table": "offer", "max_unconfirmed": "300ms"},
        "bare": {"key": "bare:{id}", "query": "SELECT name FROM product WHERE id = {id}"},
    }
    fleet = follow(fed_database, caches, count=1, settled=False)
    [node] = fleet.nodes
    fleet.settle(["product"])
    assert node.client.get("offer:1") == b"product 1"
    fed_database.execute("UPDATE product SET name = 'new' WHERE id = 1")
    wait_until(lambda: node.client.get("offer:1") == b"new", "a reload")
    assert not node.metric("feed_confirmed", "offer") and not node.metric("feed_confirmed", "bare")
    assert "cannot cover cache offer" in node.log and "'bare' has a query and no watch" in node.log
