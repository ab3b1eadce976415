"""What each command replies."""

import json

import pytest

from support.wire import Error, encode, is_error


@pytest.fixture
def wire(shop, dial):
    return dial(shop)


def test_reads_answer_alike_from_the_origin_and_from_memory(wire):
    cases = {
        "GET product:1": '{"id":1,"name":"product 1"}',
        "get name:2": "product 2",
        "GET name:5000": None,
        "MGET name:3": ["product 3"],
        "MGET name:2 name:4 name:5001 name:2 name:4":
            ["product 2", "product 4", None, "product 2", "product 4"],
        "EXISTS name:2 name:5 name:5002 name:5": 3,
        "EXISTS name:6": 1,
        "STRLEN name:10": 10,
        "STRLEN name:5003": 0,
        "TYPE name:11": "string",
        "TYPE name:5004": "none",
        "TTL name:5005": -2,
        "PTTL name:5006": -2,
        "HGET product:12 name": "product 12",
        "HGET product:5007 name": None,
        "HMGET product:13 name colour id": ["product 13", None, "13"],
        "HMGET product:5008 id name": [None, None],
        "HGETALL product:14": ["id", "14", "name", "product 14"],
        "HGETALL product:5009": [],
    }
    for _ in range(2):
        assert {line: wire.call(*line.split()) for line in cases} == cases


def test_ttl_is_the_life_that_is_left(start_shop, dial):
    wire = dial(start_shop({"kept": {"key": "kept:{id}", "table": "product", "ttl": "never"}}))
    for _ in range(2):
        assert 500 < wire.call("TTL", "name:1") <= 600
        assert 500_000 < wire.call("PTTL", "name:2") <= 600_000
        assert wire.call("TTL", "kept:1") == -1


def test_columns_are_exact_text_and_null_is_no_column(sqlite, start_shop, dial):
    note = 'a "b" \\ \r\n\x01 é 😀'
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, note TEXT, e TEXT, z TEXT)")
    sqlite.insert("t", [(1, 2**63 - 1, note, "", None)])
    wire = dial(start_shop({"t": {"key": "t:{id}", "table": "t"}}))
    wire.call("HELLO", 3)
    assert wire.call("HGETALL", "t:1") == {"id": "1", "n": str(2**63 - 1), "note": note, "e": ""}
    assert wire.call("HMGET", "t:1", "z", "e") == [None, ""]


def test_a_value_that_is_no_row_has_no_columns(sqlite, wire):
    sqlite.execute("""UPDATE product SET name = '{"a":1}' WHERE id = 1""")
    for _ in range(2):
        assert is_error(wire.call("HGET", "name:1", "a"), "WRONGTYPE")


def test_sw_get_says_where_a_value_came_from(wire):
    wire.call("HELLO", 3)
    first, second, absent = (wire.call("SW.GET", key) for key in ("name:1", "name:1", "name:0"))
    assert (first["value"], first["source"], first["stale"]) == ("product 1", "origin", 0)
    assert (second["value"], second["source"]) == ("product 1", "memory")
    assert 0 <= second["age_ms"] < 60_000
    assert absent["value"] is None


@pytest.mark.parametrize("line, reply", [
    ("DEL name:1 name:5000", 2), ("UNLINK name:1", 1), ("SW.CLEAR name", "OK")])
def test_a_read_behind_an_invalidation_in_a_pipeline_sees_the_new_row(sqlite, wire, line, reply):
    wire.call("GET", "name:1")
    sqlite.execute("UPDATE product SET name = 'new' WHERE id = 1")
    assert wire.pipeline("GET name:1", line, "GET name:1") == ["product 1", reply, "new"]


def test_a_bad_key_in_a_del_does_not_spare_the_others(sqlite, wire):
    wire.call("MGET", "name:1", "name:2")
    sqlite.execute("UPDATE product SET name = 'new'")
    assert is_error(wire.call("DEL", "name:1", "other:1", "name:2"), "ERR key 'other:1'")
    assert wire.call("MGET", "name:1", "name:2") == ["new", "new"]


def test_an_mget_of_cold_keys_is_one_query(shop, wire):
    wire.call("GET", "name:1000")
    before = shop.metric("queries", origin="db")
    numbers = range(1, 31)
    assert wire.call("MGET", *(f"name:{n}" for n in numbers)) == [f"product {n}" for n in numbers]
    assert shop.metric("queries", origin="db") == before + 1


def test_commands_may_have_more_keys_than_can_be_in_flight(wire):
    numbers = [n * 7 % 9000 for n in range(12_000)]
    keys = [f"name:{n}" for n in numbers]
    values = [f"product {n}" if 1 <= n <= 1000 else None for n in numbers]
    wire.send(encode("MGET", *keys) + encode("DEL", *keys) + encode("EXISTS", *keys) + b"PING\n")
    assert wire.replies(4) == [values, len(keys), len(keys) - values.count(None), "PONG"]


@pytest.mark.parametrize("command", ["MGET", "EXISTS"])
def test_one_failed_key_fails_the_whole_reply(wire, command):
    wire.call("GET", "name:1")
    replies = wire.pipeline(f"{command} name:1 name:2 name:007 name:3", "PING")
    assert is_error(replies[0], "INVALIDKEY") and replies[1] == "PONG"


def test_a_dead_origin_is_an_error_and_never_nil(tmp_path, start_node, dial):
    wire = dial(start_node(f"""
        origins: {{db: {{url: "sqlite:{tmp_path}/missing.db"}}}}
        caches: {{product: {{key: "product:{{id}}", origin: db, table: product}}}}
    """))
    lines = ["GET product:1", "MGET product:1 product:2", "EXISTS product:1", "HGETALL product:1"]
    assert all(is_error(reply, "UNAVAILABLE") for reply in wire.pipeline(*lines))


def test_mistakes_are_named_and_the_connection_stays_open(wire):
    cases = {
        "GET other:1": "ERR key 'other:1' fits no cache",
        "MGET name:1 other:1": "ERR key 'other:1' fits no cache",
        "GET name:7abc": "INVALIDKEY",
        "SW.CLEAR other": "ERR no cache is named 'other'",
        "FROB other:1": "ERR unknown command 'FROB'",
        "SET other:1 name:1": "ERR unknown command 'SET'",
        "KEYS other:*": "ERR unknown command 'KEYS'",
        "EVAL x 0": "ERR unknown command 'EVAL'",
        "GET": "ERR wrong number of arguments for 'get'",
        "CLIENT": "ERR wrong number of arguments for 'client'",
        "CLIENT SETNAME": "ERR wrong number of arguments for 'client|setname'",
        "CLIENT TRACKING on": "ERR unknown subcommand 'TRACKING'",
        "SELECT 16": "ERR DB index",
        "HELLO 4": "NOPROTO",
        "HELLO 3 AUTH x": "ERR Syntax error",
        "AUTH x": "ERR AUTH",
        "EXEC": "ERR EXEC without MULTI",
    }
    for start, reply in zip(cases.values(), wire.pipeline(*cases)):
        assert is_error(reply, start), reply


def test_writes_and_listings_are_told_what_to_do_instead(wire):
    for reply in wire.pipeline("set name:1 x", "HSET product:1 a b", "MSET a 1 name:1 x",
                               "EXPIRE name:1 5", "RENAME a name:1", "EVAL x 2 a name:1"):
        assert is_error(reply, "READTHROUGH") and "DEL" in reply
    for reply in wire.pipeline("KEYS name:*", "KEYS name*", "SCAN 0 COUNT 5 MATCH name:1*"):
        assert is_error(reply, "READTHROUGH") and "SW.CLEAR name" in reply


def test_bytes_quoted_in_an_error_cannot_forge_a_reply(wire):
    forged = b"\r\n+OK\r\n\0" + b"x" * 5000
    for words in ([forged], ["GET", forged], ["GET", b"name:" + forged], ["SW.CLEAR", forged],
                  ["SET", b"name:" + forged[:9], 1], ["CLIENT", forged], [b""]):
        assert isinstance(wire.call(*words), Error)
        assert wire.call("PING") == "PONG"


def test_a_transaction_runs_at_exec_and_in_order(sqlite, wire):
    wire.call("GET", "name:1")
    sqlite.execute("UPDATE product SET name = 'new' WHERE id = 1")
    assert wire.pipeline("MULTI", "DEL name:1", "DISCARD", "GET name:1") == [
        "OK", "QUEUED", "OK", "product 1"]
    *_, results, after = wire.pipeline(
        "MULTI", "GET name:x", "GET name:1", "DEL name:1", "MGET name:1 name:2", "EXEC", "PING")
    assert is_error(results[0], "INVALIDKEY")
    assert (results[1:], after) == (["product 1", 1, ["new", "product 2"]], "PONG")
    assert wire.pipeline("MULTI", "EXEC") == ["OK", []]


@pytest.mark.parametrize("line", ["SET name:1 x", "GET", "FROB"])
def test_a_refused_command_aborts_its_transaction(wire, line):
    replies = wire.pipeline("MULTI", line, "PING", "EXEC", "PING")
    assert is_error(replies[3], "EXECABORT") and replies[4] == "PONG"


def test_a_reply_keeps_the_protocol_that_its_request_had(wire):
    wire.send(b"GET name:5000\nHELLO 3\nGET name:5001\nRESET\nGET name:5002\nQUIT\nPING\n")
    received = wire.rest()
    assert received.startswith(b"$-1\r\n%7\r\n")
    assert received.endswith(b"*0\r\n_\r\n+RESET\r\n$-1\r\n+OK\r\n")


def test_a_connection_remembers_its_settings_until_reset(wire):
    hello = wire.call("HELLO", 3, "SETNAME", "cart")
    assert (hello["proto"], hello["mode"], hello["role"]) == (3, "standalone", "master")
    assert wire.pipeline("CLIENT ID", "CLIENT GETNAME", "SELECT 3", "CLIENT SETINFO lib-name x",
                         "GET name:1") == [hello["id"], "cart", "OK", "OK", "product 1"]
    assert {"name=cart", "db=3", "lib-name=x"} <= set(wire.call("CLIENT", "INFO").split())
    assert isinstance(wire.call("CLIENT", "SETNAME", "a\nb"), Error)
    assert wire.pipeline("RESET", "CLIENT GETNAME") == ["RESET", None]


def test_command_describes_what_dispatch_accepts(wire):
    wire.call("HELLO", 3)
    commands = wire.call("COMMAND")
    assert len(commands) == wire.call("COMMAND", "COUNT")
    assert list(wire.call("COMMAND", "DOCS")) == [name for name, *_ in commands]
    mget, unknown = wire.call("COMMAND", "INFO", "MGET", "frob")
    assert (mget[:6], unknown) == (["mget", -2, ["readonly"], 1, -1, 1], None)
    for name, arity, *_ in commands:
        if abs(arity) > 1:
            assert is_error(wire.call(name, *["x"] * (abs(arity) - 2)), "ERR wrong number"), name
    assert wire.call("CONFIG", "GET", "SAVE", "append*", "x") == {"appendonly": "no", "save": ""}


def test_info_has_the_fields_of_redis_and_of_seawall(shop, wire):
    for _ in range(3):
        assert json.loads(wire.call("GET", "product:1"))["id"] == 1
    info = shop.client.info()
    assert (info["redis_mode"], info["loading"], info["role"]) == ("standalone", 0, "master")
    assert (info["keyspace_hits"], info["keyspace_misses"], info["memory_entries"]) == (2, 1, 1)
    assert (info["cache_product"]["loads"], info["cache_name"]["loads"]) == (1, 0)
    assert info["origin_db"]["queries"] >= 1 and info["total_commands_processed"] >= 4
    assert shop.client.info("cluster") == {"cluster_enabled": 0}


def test_nothing_runs_without_the_password(start_shop, dial):
    node = start_shop(password="sesame")
    wire = dial(node)
    for reply in wire.pipeline("GET name:1", "DEL name:1", "SET name:1 x", "PING", "INFO",
                               "HELLO 3", "MULTI"):
        assert is_error(reply, "NOAUTH")
    for reply in wire.pipeline("AUTH sesam", "AUTH sesame1", "AUTH root sesame",
                               "HELLO 3 AUTH default x"):
        assert is_error(reply, "WRONGPASS")
    assert node.metric("acl_access_denied_auth") == 4 and node.metric("misses", cache="name") == 0

    for line in ("AUTH sesame", "AUTH default sesame", "HELLO 3 AUTH default sesame"):
        replies = wire.pipeline(line, "ECHO " + "x" * 20_000, "GET name:1", "RESET", "GET name:1")
        assert replies[1:3] == ["x" * 20_000, "product 1"] and is_error(replies[4], "NOAUTH")
    assert wire.send(b"*2\r\n$4\r\nAUTH\r\n$20000\r\n").rest().startswith(b"-NOAUTH")
    assert "sesame" not in node.log
