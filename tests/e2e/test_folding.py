"""Whatever characters the database itself equates, no spelling outlives an invalidation."""

import pytest
from support.fleet import settle, source_of
from support.process import wait_until

# Left apart on purpose: see src/core/letters.c.
UNFOLDED = {"general_ci": "\u0345", "uca1400_ai_ci": "\u0675\u0676\u0677\u0678\ufbdd"}


def equal_characters(mysql, collation):
    """Each character of the basic plane, with the first that has its weight."""
    rows = mysql.execute(
        f"""WITH RECURSIVE bytes(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM bytes WHERE n < 255),
                 codes(n) AS (SELECT high.n * 256 + low.n FROM bytes high, bytes low)
            SELECT n, WEIGHT_STRING(
                CONVERT(CHAR(n USING utf32) USING utf8mb4) COLLATE utf8mb4_{collation})
            FROM codes WHERE n > 0 AND n NOT BETWEEN 55296 AND 57343 ORDER BY n"""
    )
    firsts = {b"": ""}
    pairs = [
        (chr(code), firsts.setdefault(weight, chr(code)))
        for code, weight in rows
        if chr(code) not in UNFOLDED.get(collation, "")
    ]
    return [(one, other) for one, other in pairs if one != other]


@pytest.mark.parametrize(
    "collation", ["general_ci", "unicode_ci", "unicode_520_ci", "uca1400_ai_ci"]
)
def test_deleting_one_spelling_invalidates_the_other(mysql, start_node, collation):
    pairs = equal_characters(mysql, collation)
    assert len(pairs) > 1000
    # Fifty pairs make two names, with a bar between characters so that none combine.
    groups = [pairs[start:start + 50] for start in range(0, len(pairs), 50)]
    read, stored = (
        [f"{n}|{'|'.join(pair[side] for pair in group)}|" for n, group in enumerate(groups)]
        for side in (0, 1)
    )
    mysql.execute(
        f"""CREATE TABLE word (
                name VARCHAR(200) CHARACTER SET utf8mb4 COLLATE utf8mb4_{collation}, version INT)"""
    )
    mysql.insert("word", ((name, 1) for name in stored))
    cache = {"key": "word:{name}", "table": "word", "value": "version"}
    client = start_node(mysql.config({"word": cache})).client

    keys = [f"word:{name}" for name in read]
    assert set(client.mget(keys)) == {b"1"}
    mysql.execute("UPDATE word SET version = 2")
    assert set(client.mget(keys)) == {b"1"}
    client.delete(*(f"word:{name}" for name in stored))
    assert [key for key, value in zip(keys, client.mget(keys)) if value != b"2"] == []


LANGUAGES = [
    ("mysql", "latin1_swedish_ci", "my", "mü"),
    ("mysql", "latin1_german2_ci", "mueller", "Müller"),
    ("mysql", "utf8mb4_german2_ci", "ärger", "aerger"),
    ("mysql", "utf8mb4_danish_ci", "aarhus", "århus"),
    ("mysql", "utf8mb4_roman_ci", "julius", "ivlivs"),
    ("mysql", "macce_general_ci", "man", "nam"),
    ("postgres", "de-u-co-phonebk-ks-level1", "mueller", "müller"),
    ("postgres", "und-u-ka-shifted-kn-ks-level1", "room-07", "room7"),
    ("postgres", "da-u-ks-level1", "thor", "þor"),
    ("postgres", "hu-u-ks-level1", "meggy", "megygy"),
    ("postgres", "ko-u-ks-level1", "家", "가"),
]


def create_words(database, kind, collation):
    if kind == "postgres":
        database.execute(
            f"CREATE COLLATION own (provider = icu, locale = '{collation}', deterministic = false)")
        collation = "own"
    database.execute(f"CREATE TABLE word (id VARCHAR(20) COLLATE {collation} PRIMARY KEY, n INT)")
    table = "Word" if kind == "postgres" else "`word`"
    query = f"SELECT n FROM (SELECT 1) one, {table} w WHERE w.id = {{id}}"
    return {"t": {"key": "t:{id}", "table": "word", "value": "n"},
            "q": {"key": "q:{id}", "query": query, "value": "n"}}


@pytest.mark.parametrize("kind, collation, own, other", LANGUAGES)
def test_a_languages_rules_hide_no_write(request, start_node, redis_server, kind, collation, own,
                                         other):
    database = request.getfixturevalue(kind)
    caches = create_words(database, kind, collation)
    head = f"redis: {redis_server.url}\nredis_timeout: 10s\n"
    node = start_node(head + database.config(caches, double_delete="0s"))
    keys = [f"{cache}:{word}" for cache in caches for word in (own, other)]
    for statement, deleted, expected in [
        (f"INSERT INTO word VALUES ('{own}', 1)", own, b"1"),
        ("UPDATE word SET n = 2", own, b"2"),
        (f"UPDATE word SET n = 3 WHERE id = '{other}'", other, b"3"),
        ("DELETE FROM word", own, None),
    ]:
        wait_until(lambda: [source_of(node, key) for key in keys][2:] == ["memory"] * 2,
                   "kept values")
        database.execute(statement)
        node.client.delete(f"t:{deleted}", f"q:{deleted}")
        assert node.client.mget(keys) == [expected] * len(keys)


def test_a_fleet_shares_what_no_kin_has_changed(mysql, start_node, redis_server):
    caches = create_words(mysql, "mysql", "latin1_swedish_ci")
    caches["q"]["max_unconfirmed"] = "5m"
    caches["t"]["max_unconfirmed"] = "100ms"
    mysql.insert("word", [("my", 1), ("carl", 1)])
    config = f"redis: {redis_server.url}\nredis_timeout: 10s\n"
    nodes = [start_node(config + mysql.config(caches, double_delete="0s")) for _ in range(2)]
    settle(nodes)
    assert nodes[0].client.mget("q:mü", "q:carl") == [b"1", b"1"]
    mysql.execute("UPDATE word SET n = 2 WHERE id = 'my'")
    nodes[0].client.delete("q:my")
    settle(nodes)
    assert [source_of(node, "q:carl") for node in nodes] == ["memory", "redis"]
    assert nodes[1].client.get("q:mü") == b"2"


@pytest.mark.parametrize("kind, column", [("mysql", "ENUM('a')"), ("postgres", "TEXT[]")])
def test_default_collations_make_no_kin(request, start_node, kind, column):
    database = request.getfixturevalue(kind)
    database.execute(f"CREATE TABLE word (id VARCHAR(20) PRIMARY KEY, tags {column})")
    caches = {"q": {"key": "q:{id}", "query": "SELECT id, tags FROM word WHERE id = {id}"}}
    node = start_node(database.config(caches, double_delete="0s"))
    node.client.get("q:anna")
    node.client.delete("q:inna")
    assert source_of(node, "q:anna") == "memory"


def test_another_caches_deletes_cost_a_collation_nothing(mysql, start_node):
    caches = create_words(mysql, "mysql", "macce_general_ci")
    mysql.create_products()
    caches["product"] = {"key": "product:{id}", "table": "product"}
    node = start_node(mysql.config(caches, double_delete="0s"))
    node.client.mget("q:anna", "product:1")
    node.client.delete("product:1")
    assert source_of(node, "q:anna") == "memory"
