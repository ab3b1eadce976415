"""What is particular to PostgreSQL's feed: slots, partitions, identities, types and `check`."""

import json
import random
import re
from contextlib import closing

import pytest

from support.database_servers import PASSWORD, USER
from support.fleet import source_of
from support.node import seawall
from support.process import wait_until

PRODUCT = {"key": "product:{id}", "table": "product", "value": "name"}


def slots(db):
    return db.execute("SELECT temporary FROM pg_replication_slots")


def test_the_slot_is_permanent_only_while_the_server_bounds_it(fed_postgres, follow):
    db = fed_postgres
    db.create_products()
    fleet = follow(db, count=1)
    assert slots(db) == [(False,)]
    with db.setting("max_slot_wal_keep_size", "-1"):
        wait_until(lambda: slots(db) == [(True,)], "a temporary slot in its place")
        fleet.heard("product:1")
        db.end_sessions()
        db.execute("UPDATE product SET name = 'new' WHERE id = 1")
        assert fleet.heard("product:1") == ["new"]
        fleet.nodes[0].kill()
        wait_until(lambda: not slots(db), "the slot to go with its node")


@pytest.mark.parametrize("bound", ["1GB", "-1"])
def test_the_slot_advances_while_only_another_database_is_busy(fed_postgres, follow, bound):
    db = fed_postgres
    db.create_products()
    with db.setting("max_slot_wal_keep_size", bound):
        follow(db, count=1)
        db.server.execute(f"CREATE TABLE {db.name} AS SELECT generate_series(1, 1000)")
        [(end,)] = db.execute("SELECT pg_current_wal_lsn()")
        passed = f"SELECT 1 FROM pg_replication_slots WHERE confirmed_flush_lsn >= '{end}'"
        wait_until(lambda: db.execute(passed), "the slot to advance")


def test_an_open_transaction_and_asynchronous_commits_are_no_hindrance(fed_postgres, follow):
    db = fed_postgres
    db.create_products()
    fleet = follow(db, count=1)
    other = db.server.connect(db.name)
    fleet.read("product:1", "product:2")
    db.execute("SET synchronous_commit = off", "UPDATE product SET name = 'new' WHERE id = 1")
    other.cursor().execute("BEGIN; UPDATE product SET name = 'late' WHERE id = 2")
    assert fleet.heard("product:1", "product:2") == ["new", "product 2"]
    other.cursor().execute("COMMIT")
    other.close()
    assert fleet.heard("product:2") == ["late"]


@pytest.mark.parametrize("via_root", [False, True])
def test_partitions_that_change_come_and_go(fed_postgres, follow, via_root):
    db = fed_postgres
    db.execute(
        "DROP PUBLICATION seawall",
        "CREATE TABLE product (id int PRIMARY KEY, name text) PARTITION BY RANGE (id)",
        "CREATE TABLE low PARTITION OF product FOR VALUES FROM (0) TO (10)",
        "CREATE TABLE mid (name text, id int PRIMARY KEY)",
        "ALTER TABLE product ATTACH PARTITION mid FOR VALUES FROM (10) TO (20)",
        "CREATE TABLE high (id int PRIMARY KEY, name text)",
        "INSERT INTO product VALUES (1, 'a'), (11, 'b'); INSERT INTO high VALUES (21, 'c')",
        "CREATE PUBLICATION seawall FOR TABLE product"
        f" WITH (publish_via_partition_root = {via_root})",
    )
    fleet = follow(db, count=1)
    keys = ["product:1", "product:11", "product:12", "product:21"]
    assert fleet.read(*keys) == ["a", "b", None, None]
    db.execute("UPDATE product SET id = 12 WHERE id = 1", "UPDATE mid SET name = 'B' WHERE id = 11")
    assert fleet.heard(*keys) == [None, "B", "a", None]
    assert fleet.total("feed_clears") == 1
    for statement, values in [
        ("ALTER TABLE product ATTACH PARTITION high DEFAULT", [None, "B", "a", "c"]),
        ("UPDATE product SET name = 'C' WHERE id = 21", [None, "B", "a", "C"]),
        ("ALTER TABLE product DETACH PARTITION mid", [None, None, None, "C"]),
        ("TRUNCATE high", [None] * 4),
    ]:
        db.execute(statement)
        assert fleet.heard(*keys) == values, statement


def test_changes_that_the_stream_never_mentions_clear_the_cache(fed_postgres, follow):
    db = fed_postgres
    db.create_products()
    fleet = follow(db, count=1)
    fleet.read("product:1")
    for statements, value in [
        ("ALTER TABLE product ALTER name TYPE text USING upper(name)", "PRODUCT 1"),
        ("""CREATE TABLE next AS SELECT 1 AS id, 'swapped' AS name; ALTER TABLE product RENAME TO
            last; ALTER TABLE next RENAME TO product; ALTER TABLE product ADD PRIMARY KEY (id)""",
         "swapped"),
        ("UPDATE product SET name = 'followed'", "followed"),
        ("""DROP PUBLICATION seawall; UPDATE product SET name = 'unpublished';
            CREATE PUBLICATION seawall FOR TABLE product""", "unpublished"),
        ("""ALTER PUBLICATION seawall DROP TABLE product; UPDATE product SET name = 'unlisted';
            ALTER PUBLICATION seawall ADD TABLE product""", "unlisted"),
    ]:
        db.execute(statements)
        assert fleet.heard("product:1") == [value]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_table_is_followed_only_once_its_unpublished_writes_have_ended(
        fed_postgres, follow, restarts):
    db = fed_postgres
    db.create_products()
    db.execute("DROP PUBLICATION seawall", "CREATE TABLE other (LIKE product INCLUDING ALL)",
               "CREATE PUBLICATION seawall FOR TABLE other")
    other = {**PRODUCT, "key": "other:{id}", "table": "other"}
    fleet = follow(db, {"product": PRODUCT, "other": other}, count=1, settled=False)
    [node] = fleet.nodes
    fleet.settle(["other"])
    with closing(db.server.connect(db.name)) as writer, closing(db.server.connect(db.name)) as idle:
        idle.cursor().execute("BEGIN; INSERT INTO other VALUES (1, 'no hindrance')")
        writer.cursor().execute("BEGIN; UPDATE product SET name = 'new' WHERE id = 1")
        db.execute("ALTER PUBLICATION seawall ADD TABLE product")
        fleet.settle(["other"])
        if restarts:
            node.stop()
            node.start()
            fleet.settle(["other"])
        assert fleet.read("product:1") == ["product 1"]
        writer.cursor().execute("COMMIT")
        assert fleet.heard("product:1", "product:2") == ["new", "product 2"]
    db.execute("UPDATE product SET name = 'later' WHERE id = 2")
    assert fleet.heard("product:2") == ["later"]


def test_a_key_outside_the_replica_identity_clears_rather_than_goes_stale(fed_postgres, follow):
    db = fed_postgres
    db.create_products()
    fleet = follow(db, {"product": {**PRODUCT, "key": "named:{name}", "value": "id"}}, count=1)
    keys = ["named:product 1", "named:a", "named:b"]
    assert fleet.read(*keys) == ["1", None, None]
    db.execute("UPDATE product SET name = 'a' WHERE id = 1")
    assert fleet.heard(*keys) == [None, "1", None]
    db.log_whole_rows("product")
    fleet.heard("named:product 2")
    db.execute("UPDATE product SET name = 'b' WHERE id = 1")
    assert fleet.heard(*keys) == [None, None, "1"]
    assert source_of(fleet.nodes[0], "named:product 2") == "memory"


def test_a_stream_that_the_server_cannot_decode_is_skipped_as_a_gap(fed_postgres, follow):
    db = fed_postgres
    db.create_products()
    fleet = follow(db, count=1)
    fleet.read("product:1")
    db.execute("""ALTER PUBLICATION seawall RENAME TO away; UPDATE product SET name = 'new';
                  ALTER PUBLICATION away RENAME TO seawall""")
    assert fleet.heard("product:1") == ["new"]


# For each type, values as SQL writes them and as a key spells them.
KEY_TYPES = {
    "smallint": lambda r: [r.randint(-2**15, 2**15 - 1)] * 2,
    "bigint": lambda r: [r.randint(-2**63, 2**63 - 1)] * 2,
    "text": lambda r: ["".join(r.choices("aZé中😀 \\\"%", k=r.randint(1, 30))) + "x"] * 2,
    "char(12)": lambda r: [f"Ab{r.getrandbits(20)}"] * 2,
    "citext": lambda r: (lambda n: [f"MiX{n}", f"mix{n}"])(r.getrandbits(30)),
    "uuid": lambda r: [re.sub("(.{8})(.{4})(.{4})(.{4})", r"\1-\2-\3-\4-",
                              f"{r.getrandbits(128):032x}")] * 2,
    "numeric(12, 3)": lambda r: [f"{r.randint(-10**8, 10**8)}.250"] * 2,
    "date": lambda r: [f"{r.randint(1000, 9999)}-0{r.randint(1, 9)}-{r.randint(13, 28)}"] * 2,
    "timestamp": lambda r: [f"{r.randint(1000, 9999)}-02-13T04:05:06.25"] * 2,
    "timestamptz": lambda r: [f"{r.randint(1950, 9999)}-02-13T04:05:06Z"] * 2,
    "bytea": lambda r: [f"b{r.getrandbits(30)}"] * 2,
    "flag": lambda r: [r.choice(["true", "false"])] * 2,
    "mood": lambda r: [r.choice(["sad", "Glad"])] * 2,
}
FILLERS = {"jsonb": "'[1]'", "int[]": "'{1,2}'", "float8": "1.5", "point": "'(1,2)'",
           "text": "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n)"}


def test_keys_of_random_schemas_and_rows_are_decoded_exactly(fed_postgres, follow):
    db, chance = fed_postgres, random.Random(5)
    db.execute("CREATE EXTENSION citext", "CREATE DOMAIN flag AS bool",
               "CREATE TYPE mood AS ENUM ('sad', 'Glad')")
    tables, caches = {}, {}
    for number, first in enumerate(2 * list(KEY_TYPES)):
        name = f"t{number}"
        types = [first, "bigint", *chance.sample(list(KEY_TYPES), chance.randint(0, 2))]
        fillers = chance.choices(list(FILLERS), k=chance.randint(0, 4))
        keys = [f"k{n}" for n in range(len(types))]
        columns = [*map(" ".join, zip(keys, types)), "v text", "dropped int",
                   *(f"f{n} {kind}" for n, kind in enumerate(fillers))]
        chance.shuffle(columns)
        db.execute(f"CREATE TABLE {name} ({', '.join(columns)})",
                   f"ALTER TABLE {name} DROP dropped")
        if chance.random() < 0.5:
            db.log_whole_rows(name)
        else:
            db.execute(f"ALTER TABLE {name} ADD PRIMARY KEY ({', '.join(keys)})")
        tables[name] = types, keys, fillers
        caches[name] = {"key": "|".join([name, *(f"{{{k}}}" for k in keys)]), "table": name,
                        "value": "v", "filter": "off"}
    fleet = follow(db, caches, count=1)

    def identity(name):
        pairs = [KEY_TYPES[kind](chance) for kind in tables[name][0]]
        return [f"'{sql}'" for sql, _ in pairs], "|".join([name, *(str(key) for _, key in pairs)])

    rows = [(name, identity(name), identity(name)) for name in tables for _ in range(5)]
    keys = [key for _, *both in rows for _, key in both]
    assert fleet.read(*keys) == [None] * len(keys)

    def insert(name, old, _):
        _, columns, fillers = tables[name]
        columns = [*columns, "v", *(f"f{n}" for n in range(len(fillers)))]
        values = [*old, "'1'", *(chance.choice([FILLERS[kind], "NULL"]) for kind in fillers)]
        return f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({', '.join(values)})"

    def equal(name, values, joint=" AND "):
        return joint.join(map("=".join, zip(tables[name][1], values)))

    for write, expected in [
        (insert, ["1", None]),
        (lambda t, old, _: f"UPDATE {t} SET v = '2' WHERE {equal(t, old)}", ["2", None]),
        (lambda t, old, new: f"UPDATE {t} SET {equal(t, new, ',')} WHERE {equal(t, old)}",
         [None, "2"]),
        (lambda t, _, new: f"DELETE FROM {t} WHERE {equal(t, new)}", [None, None]),
    ]:
        db.execute(*(write(name, old, new) for name, (old, _), (new, _) in rows))
        assert dict(zip(keys, fleet.heard(*keys))) == dict(zip(keys, expected * len(rows)))
    # Each was cleared when the feed began. Every change since went by its keys, and by no others.
    assert {(fleet.total("feed_clears", name), fleet.total("feed_invalidations", name))
            for name in tables} == {(1, 25)}


def check(db, tmp_path, caches, **origin):
    """The feed's errors and warnings."""
    (tmp_path / "check.yaml").write_text(db.config(caches, **{"feed": True, **origin}))
    done = seawall("check", "--json", "-c", tmp_path / "check.yaml")
    assert PASSWORD not in done.stdout + done.stderr
    findings = json.loads(done.stdout)["findings"]
    return [f["message"] for f in findings if f["level"] != "ok" and "feed" in f["message"]]


def test_the_sql_that_check_prints_mends_all_that_it_finds(fed_postgres, tmp_path):
    db = fed_postgres
    db.create_products()
    db.execute("DROP PUBLICATION seawall", 'CREATE TABLE "Bare" (id int UNIQUE)',
               "CREATE TABLE sku (id int PRIMARY KEY, product_id int)",
               f"CREATE ROLE {db.name} LOGIN PASSWORD '{PASSWORD}'")
    watch = [{"table": "sku", "key": {"id": "product_id"}}, {"table": "Bare", "clear": True}]
    caches = {"product": {**PRODUCT, "watch": watch}}
    feed = db.url.replace(USER, db.name)

    def mend():
        findings = check(db, tmp_path, caches, feed=feed)
        remedies = [line.split("To mend it: ")[1] for line in findings]
        db.execute(*remedies)
        assert check(db, tmp_path, caches, feed=feed) == []
        return remedies

    assert mend() == [
        f"ALTER ROLE {db.name} REPLICATION;",
        "ALTER TABLE sku REPLICA IDENTITY FULL;",
        'ALTER TABLE "Bare" REPLICA IDENTITY FULL;',
        'CREATE PUBLICATION seawall FOR TABLE sku, "Bare", product;',
    ]
    db.execute("ALTER PUBLICATION seawall DROP TABLE sku")
    assert mend() == ["ALTER PUBLICATION seawall ADD TABLE sku;"]
    db.execute("ALTER PUBLICATION seawall SET (publish = 'insert')")
    assert "truncate" in mend()[0]
    assert slots(db) == []


def test_check_names_what_no_statement_mends(fed_postgres, tmp_path):
    db = fed_postgres
    db.create_products()
    db.execute("CREATE VIEW offer AS SELECT * FROM product", "DROP PUBLICATION seawall",
               "CREATE TABLE host (id inet PRIMARY KEY)",
               "CREATE PUBLICATION seawall FOR TABLE host, product WHERE (id > 5)")
    watch = ["offer", "gone", "host", {"table": "product", "key": {"id": "nid"}},
             {"table": "host", "keys": "SELECT 1, 2"}]
    caches = {"product": {**PRODUCT, "watch": watch},
              "bare": {"key": "bare:{id}", "query": "SELECT {id}"}}
    found = "\n".join(check(db, tmp_path, caches, feed=db.url_with(name="postgres")))
    for problem in ["offer is a view", "gone does not exist", "no key of the inet column id",
                    "no column nid", "2 columns for 1 placeholders", "with a row filter",
                    "'bare' has a query and no watch", "`feed` names the database postgres"]:
        assert problem in found


def test_check_asks_for_logical_decoding(postgres, tmp_path):
    postgres.create_products()
    assert "ALTER SYSTEM SET wal_level = logical;" in "".join(check(postgres, tmp_path, None))
