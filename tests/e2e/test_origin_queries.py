"""What keys, tables and queries mean at each database, alone and in batches."""

import json

import pytest
import redis

from support.databases import eventually, read_all


@pytest.fixture
def serve(start_node):
    """A node with one connection, so that the keys of one MGET leave in batches."""
    def start(database, **caches):
        caches = {name: {"key": name + ":{id}", "filter": "off", **cache}
                  for name, cache in caches.items()}
        return start_node(database.config(caches, connections=1, double_delete="0s"))
    return start


def create_shop(database):
    database.create_products(40)
    database.execute(
        "CREATE TABLE review (id INTEGER PRIMARY KEY, product_id INT, stars INT, body TEXT)",
        "CREATE INDEX by_product ON review (product_id, stars)",
    )
    database.insert("review", ((n, n % 37, n * 7 % 11, f"review {n}") for n in range(1, 300)))


QUERIES = [
    "SELECT p.name, r.stars FROM product p JOIN review r ON r.product_id = p.id"
    " WHERE p.id = {id} ORDER BY r.stars DESC, r.id",
    "SELECT count(*) AS n, max(stars) AS best FROM review WHERE product_id = {id}",
    "SELECT stars, count(*) AS n FROM review WHERE {id} = product_id GROUP BY 1 ORDER BY 1 DESC",
    "SELECT id, body FROM review WHERE product_id IN ({id}) ORDER BY body DESC LIMIT 3",
    "WITH own AS (SELECT * FROM review WHERE product_id = {id}) SELECT body FROM own ORDER BY body",
    "SELECT p.id, r.id FROM product p, review r WHERE p.id = {id} AND r.product_id = {id}"
    " ORDER BY r.id DESC",
    "SELECT id FROM product WHERE id = {id} UNION SELECT id FROM review WHERE product_id = {id}"
    " ORDER BY 1 DESC",
    "SELECT DISTINCT stars FROM review WHERE product_id BETWEEN {id} AND {id} ORDER BY stars",
    "SELECT {id} AS asked, (SELECT min(id) FROM review WHERE product_id = p.id) AS oldest"
    " FROM product p WHERE id = {id}",
    "-- it's {other}\nSELECT '{id};' AS a /* ' {id} */ FROM product WHERE id = {id}; -- the end",
]


def test_any_query_gives_the_databases_own_rows_in_few_queries(database, serve):
    create_shop(database)
    caches = {f"q{n}": {"query": query, "rows": "many"} for n, query in enumerate(QUERIES)}
    node = serve(database, **caches)
    ids = range(-1, 45)
    for name, cache in caches.items():
        before = database.queries() if database.kind != "sqlite" else None
        values = node.client.mget(f"{name}:{n}" for n in ids)
        assert before is None or 1 <= database.queries() - before <= 8, cache
        for n, value in zip(ids, values):
            query = cache["query"].replace("{id};'", "@;'").replace("{id}", str(n))
            expected = database.execute(query.replace("@", "{id}"))
            rows = json.loads(value, object_pairs_hook=lambda pairs: tuple(v for _, v in pairs))
            assert rows == expected, query
        for alias in ["7abc", "007", "+7", "7 ", "7.0", "x"]:
            with pytest.raises(redis.ResponseError, match="^INVALIDKEY"):
                node.client.get(f"{name}:{alias}")


def test_a_table_gives_chosen_columns_composite_keys_and_rows_by_primary_key(database, serve):
    database.execute("CREATE TABLE stock (shop INTEGER, sku VARCHAR(20), n INTEGER, note TEXT,"
                     " PRIMARY KEY (shop, sku))", "CREATE INDEX by_count ON stock (shop, n)")
    skus = ["z", "a'b", 'c"d', "e\\f", "g,h}", "NULL", "x:y", "é"]
    database.insert("stock", ((shop, sku, -n, "") for shop in (1, 2) for n, sku in enumerate(skus)))
    node = serve(
        database,
        stock={"key": "stock:{shop}:{sku}", "table": "stock", "columns": ["n", "shop"]},
        pair={"key": "pair:{shop}:{sku}",
              "query": "SELECT n, shop FROM stock WHERE (sku, shop) = ({sku}, {shop})"},
        shop={"key": "shop:{shop}", "table": "stock", "rows": "many", "columns": ["sku"]},
    )
    for name in ["stock", "pair"]:
        assert node.client.mget(f"{name}:2:{sku}" for sku in skus + ["' OR ''='"]) == [
            b'{"n":%d,"shop":2}' % -n for n in range(len(skus))
        ] + [None]
        with pytest.raises(redis.ResponseError, match="^INVALIDKEY"):
            node.client.get(f"{name}:2x:z")
    ordered = [{"sku": sku} for sku, in database.execute(
        "SELECT sku FROM stock WHERE shop = 1 ORDER BY sku")]
    values = node.client.mget("shop:0", "shop:1", "shop:2", "shop:3")
    assert [json.loads(value) for value in values] == [[], ordered, ordered, []]


def test_names_are_quoted(database, serve):
    quote = "`" if database.kind == "mysql" else '"'
    schema = {"sqlite": "main", "postgres": "public"}.get(database.kind) or database.name
    database.execute(
        "CREATE TABLE ~Order~ (~Key Id~ INTEGER PRIMARY KEY, ~select~ TEXT, ~a~~b~ INTEGER)"
        .replace("~", quote),
        f"INSERT INTO {quote}Order{quote} VALUES (1, 'x', 2), (2, 'y', 3)",
    )
    node = serve(database, o={"key": "o:{Key Id}", "table": f"{schema}.Order",
                              "columns": ["select", f"a{quote}b"]})
    assert [json.loads(value) for value in node.client.mget("o:1", "o:2")] == [
        {"select": "x", f"a{quote}b": 2}, {"select": "y", f"a{quote}b": 3}
    ]


def test_a_key_out_of_range_matches_nothing_and_spares_its_neighbours(database, serve):
    database.execute("CREATE TABLE t (id SMALLINT PRIMARY KEY)")
    database.insert("t", [(-32768,), (0,), (1,), (32767,)])
    node = serve(database, t={"table": "t"}, q={"query": "SELECT id FROM t WHERE id = {id}"})
    huge = [32768, 65537, 2**32 + 1, 2**63 - 1, -2**63, 2**63, 2**64 - 1]
    for name in "tq":
        replies = read_all(node, [f"{name}:{n}" for n in [0, 1, *huge, 32767]])
        assert replies[:2] + replies[-1:] == [b'{"id":0}', b'{"id":1}', b'{"id":32767}']
        assert all(reply is None or str(reply).startswith("INVALIDKEY") for reply in replies[2:-1])


def test_unsigned_keys_keep_every_digit(mysql, serve):
    mysql.execute("CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY)")
    mysql.insert("t", [(0,), (2**53,), (2**63 - 1,), (2**64 - 1,)])
    node = serve(mysql, t={"table": "t"}, q={"query": "SELECT id FROM t WHERE id = {id}"})
    for name in "tq":
        ids = [0, -1, 2**53, 2**53 + 1, 2**63, 2**64 - 2, 2**64 - 1]
        assert node.client.mget(f"{name}:{n}" for n in ids) == [
            b'{"id":%d}' % n if n in (0, 2**53, 2**64 - 1) else None for n in ids
        ]


def test_mysql_never_reads_text_as_a_number_even_where_the_type_is_not_plain(mysql, serve):
    mysql.create_products()
    node = serve(mysql, q={"query": "SELECT id FROM product WHERE id = coalesce({id}, 0)"})
    replies = read_all(node, ["q:1", "q:2", "q:7abc", "q:3"])
    assert replies[:2] + replies[3:] == [b'{"id":1}', b'{"id":2}', b'{"id":3}']
    assert str(replies[2]).startswith("INVALIDKEY")


def test_an_integer_key_does_not_match_text_that_begins_with_it(database, serve):
    database.execute("CREATE TABLE t (id VARCHAR(9) PRIMARY KEY)")
    database.insert("t", [("7abc",), ("8",)])
    node = serve(database, t={"table": "t", "params": {"id": "int"}})
    assert node.client.mget("t:6", "t:7", "t:8") == [None, None, b'{"id":"8"}']


def test_a_key_that_its_type_cannot_read_is_invalid_and_spares_its_neighbours(postgres, serve):
    postgres.execute("CREATE TYPE mood AS ENUM ('calm', 'wild', 'sad')",
                     "CREATE TABLE t (id mood PRIMARY KEY)",
                     "INSERT INTO t VALUES ('calm'), ('sad')")
    node = serve(postgres, t={"table": "t"}, s={"table": "t", "sensitive": True})
    for name in "ts":
        keys = [f"{name}:{label}" for label in ["wild", "calm", "xyz", "sad"]]
        wild, calm, bad, sad = read_all(node, keys)
        assert (wild, calm, sad) == (None, b'{"id":"calm"}', b'{"id":"sad"}')
        assert str(bad).startswith("INVALIDKEY") and ("xyz" in str(bad)) == (name == "t")


def test_a_time_key_has_one_spelling(server_database, serve):
    kind = "timestamptz" if server_database.kind == "postgres" else "TIMESTAMP(3)"
    server_database.execute(f"CREATE TABLE t (day DATE, id {kind}, n INTEGER)",
                            "INSERT INTO t VALUES ('2024-01-02', '2024-01-02 05:45:00.5', 1)")
    node = serve(server_database, t={"key": "t:{day}/{id}", "table": "t", "value": "n"})
    keys = ["t:2024-01-03/2024-01-02T00:00:00Z", "t:2024-01-02/2024-01-02T00:00:00Z",
            "t:2024-01-02/2024-01-02T00:00:00.5Z", "t:2024-1-2/2024-01-02T00:00:00.5Z",
            "t:2024-01-02/2024-01-02T00:00:00.50Z"]
    replies = read_all(node, keys)
    assert replies[:3] == [None, None, b"1"]
    assert all(str(reply).startswith("INVALIDKEY") for reply in replies[3:])


UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


@pytest.mark.parametrize("kind, column, spellings", [
    ("sqlite", "TEXT COLLATE NOCASE", ["Alice", "ALICE", "alice"]),
    ("postgres", "citext", ["Zoë", "ZOË", "zoë"]),
    ("postgres", "char(8)", ["ab", "ab ", "ab        "]),
    ("postgres", "uuid", [UUID, UUID.upper()]),
    ("mysql", "VARCHAR(20) COLLATE utf8mb4_general_ci", ["Zoë", "zoe", "ZOE "]),
    ("mysql", "VARCHAR(20) COLLATE utf8mb4_unicode_ci", ["Straße", "strasse"]),
    ("mysql", "VARCHAR(20) CHARACTER SET latin1", ["René", "RENÉ", "rene"]),
    ("mysql", "VARCHAR(20) COLLATE latin1_swedish_ci", ["my", "mü"]),
])
def test_no_spelling_outlives_an_invalidation(request, serve, kind, column, spellings):
    database = request.getfixturevalue(kind)
    if column == "citext":
        database.execute("CREATE EXTENSION citext")
    database.execute(f"CREATE TABLE t (id {column} PRIMARY KEY, n INTEGER)")
    database.insert("t", [(spellings[0], 0)])
    caches = {"t": {"table": "t", "value": "n"},
              "q": {"query": "SELECT n FROM t WHERE id = {id}", "value": "n"}}
    node = serve(database, **caches)
    keys = [f"{name}:{spelling}" for name in caches for spelling in spellings]
    for version in range(3):
        assert node.client.mget(keys) == [b"%d" % version] * len(keys)
        database.execute("UPDATE t SET n = n + 1")
        node.client.delete(*(f"{name}:{spellings[0]}" for name in caches))


def test_a_character_that_the_column_lacks_matches_no_other(mysql, serve):
    mysql.execute("CREATE TABLE t (id VARCHAR(9) CHARACTER SET latin1 PRIMARY KEY)")
    mysql.insert("t", [("?",), ("a",), ("b",)])
    a, b, other = read_all(serve(mysql, t={"table": "t"}), ["t:a", "t:b", "t:日"])
    assert (a, b) == (b'{"id":"a"}', b'{"id":"b"}')
    assert other is None or str(other).startswith("INVALIDKEY")


@pytest.mark.parametrize("kind, columns", [
    ("postgres", ["int", "char(32)", "varchar(32) COLLATE \"C\"", "citext", "uuid", "numeric"]),
    ("mysql", ["INT", "BIGINT UNSIGNED", "CHAR(32)", "VARCHAR(32) CHARACTER SET latin1",
               "VARCHAR(32) COLLATE utf8mb4_bin", "VARCHAR(32) COLLATE utf8mb4_unicode_ci",
               "VARCHAR(32) CHARACTER SET utf8mb3", "VARBINARY(32)"]),
])
def test_batches_use_the_index(request, serve, kind, columns):
    database = request.getfixturevalue(kind)
    if kind == "postgres":
        database.execute("CREATE EXTENSION citext")
    caches, spell = {}, {}
    for n, column in enumerate(columns):
        spell[n] = (UUID[:24] + "{:012}").format if column == "uuid" else str
        database.execute(f"CREATE TABLE t{n} (id {column} PRIMARY KEY, n INTEGER)")
        database.insert(f"t{n}", ((spell[n](i), i) for i in range(6000)))
        caches[f"t{n}"] = {"table": f"t{n}", "value": "n"}
        caches[f"q{n}"] = {"query": f"SELECT n FROM t{n} WHERE id = {{id}}", "value": "n"}
    before = database.rows_scanned()
    node = serve(database, **caches)
    for name in caches:
        keys = [f"{name}:{spell[int(name[1:])](i)}" for i in range(8)]
        assert node.client.mget(keys) == [b"%d" % i for i in range(8)]
    assert database.rows_scanned() - before < 6000


def test_a_query_that_cannot_be_batched_still_loads(postgres, serve):
    postgres.create_products()
    node = serve(postgres, q={"query": "SELECT sum(id) FROM product WHERE id = ANY({id})",
                              "value": "sum"})
    assert node.client.mget("q:{1}", "q:{1,2}", "q:{2,3,4}") == [b"1", b"3", b"9"]


def test_two_rows_or_a_large_value_fail_only_their_own_key(database, serve):
    database.execute("CREATE TABLE t (id INTEGER, body TEXT)")
    database.insert("t", [(1, "a"), (2, "b"), (2, "c"), (3, "d" * 1025), (4, "e" * 1024)])
    node = serve(database, t={"table": "t", "value": "body", "max_value": "1KB"})
    _, one, two, large, limit = read_all(node, [f"t:{n}" for n in range(5)])
    assert (one, limit) == (b"a", b"e" * 1024)
    assert "more than one row" in str(two) and "max_value" in str(large)


def test_a_huge_row_is_refused_before_it_is_read(database, serve):
    database.create_products()
    size = "CASE WHEN id = 2 THEN 34000000 ELSE id END"
    body = f"hex(zeroblob({size} / 2))" if database.kind == "sqlite" else f"repeat('0', {size})"
    query = f"SELECT {body} AS body FROM product WHERE id = {{id}}"
    node = serve(database, t={"query": query, "value": "body"})
    huge, four, six = read_all(node, ["t:2", "t:4", "t:6"])
    assert "a row is far larger than max_value" in str(huge)
    assert (four, six, node.client.get("t:8")) == (b"0" * 4, b"0" * 6, b"0" * 8)
    assert "unreachable" not in node.log


def test_an_endless_result_is_abandoned(database, serve):
    database.create_products(1000)
    query = ("SELECT a.id FROM product p, product a, product b, product c"
             " WHERE p.id = {id} AND p.id = 2")  # a thousand million rows
    node = serve(database, one={"query": query},
                 many={"query": query, "rows": "many", "max_value": "64KB"})
    first, second, third = read_all(node, ["many:1", "many:2", "many:3"])
    assert (first, third) == (b"[]", b"[]") and "max_value" in str(second)
    assert "more than one row" in str(read_all(node, ["one:2"])[0])


def test_sessions_cannot_write(postgres, serve):
    postgres.create_products()
    postgres.execute("GRANT ALL ON product TO PUBLIC")
    postgres.execute("CREATE FUNCTION erase(bigint) RETURNS int LANGUAGE sql"
                     " AS 'DELETE FROM product WHERE id = $1 RETURNING id'")
    query = "SELECT erase({id})"
    with pytest.raises(redis.ResponseError, match="^UNAVAILABLE.*read-only"):
        serve(postgres, q={"query": query}).client.get("q:1")


def test_a_changed_schema_heals(database, serve):
    node = serve(database, t={"table": "t"}, q={"query": "SELECT * FROM t WHERE id = {id}"})
    ids = iter(range(100))

    def expect(**columns):
        for name in "tq":
            for size in [1, 3]:
                asked = [next(ids) for _ in range(size)]
                rows = node.client.mget(f"{name}:{n}" for n in asked)
                assert [json.loads(row) for row in rows] == [{"id": n, **columns} for n in asked]

    with pytest.raises(redis.ResponseError, match="^UNAVAILABLE.*table 't' does not exist"):
        node.client.get("t:0")
    database.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER)")
    database.insert("t", ((n, 5) for n in range(100)))
    eventually(lambda: node.client.get("t:99") and node.client.get("q:99"))
    expect(a=5)
    database.execute("ALTER TABLE t ADD COLUMN b VARCHAR(9) DEFAULT 'x'")
    expect(a=5, b="x")
    database.execute("ALTER TABLE t RENAME COLUMN b TO c")
    expect(a=5, c="x")
    database.execute("ALTER TABLE t DROP COLUMN a", "ALTER TABLE t ADD COLUMN a TEXT",
                     "UPDATE t SET a = '6'")
    expect(c="x", a="6")
    assert node.log.count("cache t cannot load") == node.log.count("cache t loads again") == 1


def test_a_key_column_that_becomes_an_integer_stops_taking_text(server_database, serve):
    server_database.execute("CREATE TABLE t (id VARCHAR(9) PRIMARY KEY)",
                            "INSERT INTO t VALUES ('7'), ('8')")
    node = serve(server_database, t={"table": "t"})
    assert node.client.get("t:8") == b'{"id":"8"}'
    server_database.execute("ALTER TABLE t " + {
        "postgres": "ALTER id TYPE int USING id::int", "mysql": "MODIFY id INT"
    }[server_database.kind])
    with pytest.raises(redis.ResponseError, match="^INVALIDKEY"):
        node.client.get("t:7abc")
    assert node.client.get("t:7") == b'{"id":7}'


def test_more_statements_than_a_connection_keeps(database, serve):
    database.create_products()
    query = "SELECT id + %d AS n FROM product WHERE id = {id}"
    node = serve(database, **{f"q{n}": {"query": query % n, "value": "n"} for n in range(70)})
    for id in [1, 2]:
        assert node.client.mget(f"q{n}:{id}" for n in range(70)) == [
            b"%d" % (id + n) for n in range(70)
        ]
    if database.kind == "mysql":
        assert int(database.execute("SHOW STATUS LIKE 'Prepared_stmt_count'")[0][1]) <= 64
