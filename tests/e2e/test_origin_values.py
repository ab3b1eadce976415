"""Rows become JSON exactly, and the same whether a key is loaded alone or in a batch."""

import json
import struct

import pytest

TEXT = "\"quote\" \\ / \t\n\x01\x7f é 日本語 😀"
TEXT_JSON = json.dumps(TEXT, ensure_ascii=False)
DOCUMENT = '{"a": [1, 12345678901234567890, "x y", null], "b": {}}'
DOCUMENT_JSON = '{"a":[1,12345678901234567890,"x y",null],"b":{}}'

# (type, literal, JSON)
COMMON = [
    ("BIGINT", "9223372036854775807", "9223372036854775807"),
    ("BIGINT", "-9223372036854775807 - 1", "-9223372036854775808"),
    ("SMALLINT", "-7", "-7"),
    ("INTEGER", "NULL", "null"),
    ("DOUBLE PRECISION", "0.1", "0.1"),
    ("DOUBLE PRECISION", "0.30000000000000004", "0.30000000000000004"),
    ("DOUBLE PRECISION", "1.5e300", "1.5e+300"),
    ("VARCHAR(10)", "''", '""'),
    ("VARCHAR(10)", "'007'", '"007"'),
    ("TEXT", "'" + "long " * 200 + "'", '"' + "long " * 200 + '"'),
    ("JSON", f"'{DOCUMENT}'", DOCUMENT_JSON),
    ("TEXT", "'[1, 2]'", '"[1, 2]"'),
    ("DATE", "'2024-02-29'", '"2024-02-29"'),
    ("TIME", "'03:04:05'", '"03:04:05"'),
]
EXACT_DECIMALS = [
    ("DECIMAL(40,10)", "123456789012345678901234567890.0123456789",
     "123456789012345678901234567890.0123456789"),
    ("DECIMAL(6,2)", "-0.5", "-0.50"),
]
TYPES = {
    "sqlite": [
        ("BOOLEAN", "1", "true"),
        ("BOOLEAN", "0", "false"),
        ("BOOLEAN", "2", "2"),
        ("BLOB", "x'00ff10'", '"AP8Q"'),
        ("BLOB", "x''", '""'),
        ("INTEGER", "'seven'", '"seven"'),
        ("", "1.5", "1.5"),
        ("REAL", "9e999", '"Infinity"'),
        ("TEXT", "CAST(x'61ff0062' AS TEXT)", '"a\ufffd\\u0000b"'),
        ("JSON", "'{broken'", '"{broken"'),
        ("DATETIME", "'2024-01-02 03:04:05'", '"2024-01-02T03:04:05"'),
        ("DATETIME", "1700000000", "1700000000"),
        ("TIMESTAMP", "'soon'", '"soon"'),
    ],
    "postgres": EXACT_DECIMALS + [
        ("boolean", "true", "true"),
        ("real", "0.1", "0.1"),
        ("float8", "'NaN'", '"NaN"'),
        ("float8", "'-Infinity'", '"-Infinity"'),
        ("numeric", "'NaN'", '"NaN"'),
        ("bit(4)", "B'0101'", '"0101"'),
        ("char(4)", "'ab'", '"ab  "'),
        ("bytea", "'\\x00ff10'", '"AP8Q"'),
        ("jsonb", f"'{DOCUMENT}'", DOCUMENT_JSON),
        ("uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'",
         '"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"'),
        ("timestamp", "'2024-01-02 03:04:05.25'", '"2024-01-02T03:04:05.25"'),
        ("timestamptz", "'2024-01-02 03:04:05+08'", '"2024-01-01T19:04:05Z"'),
        ("timestamptz", "'0044-03-15 12:00:00+00 BC'", '"-0043-03-15T12:00:00Z"'),
        ("timestamptz", "'infinity'", '"infinity"'),
        ("date", "'12345-01-02'", '"+12345-01-02"'),
        ("timetz", "'03:04:05.5+05:45'", '"21:19:05.5Z"'),
        ("interval", "'1 year 2 days 03:00:04.5'", '"P1Y2DT3H4.5S"'),
        ("mood", "'calm'", '"calm"'),
        ("positive", "5", "5"),
        ("inet", "'10.0.0.1'", '"10.0.0.1"'),
        ("int[]", "'{{1,2},{3,NULL}}'", "[[1,2],[3,null]]"),
        ("int[]", "'[0:1]={7,8}'", "[7,8]"),
        ("text[]", "'{}'", "[]"),
        ("text[]", "ARRAY['a,b', 'NULL', NULL, '', '\"\\}']",
         '["a,b","NULL",null,"","\\"\\\\}"]'),
        ("positive[]", "'{1}'", "[1]"),
        ("mood[]", "'{calm}'", '["calm"]'),
        ("bool[]", "'{t,f}'", "[true,false]"),
        ("bytea[]", "ARRAY['\\x00ff10'::bytea]", '["AP8Q"]'),
        ("jsonb[]", "ARRAY['{\"a\": 1}'::jsonb]", '[{"a":1}]'),
        ("timestamptz[]", "'{2024-01-02 03:04:05+08}'", '["2024-01-01T19:04:05Z"]'),
    ],
    "mysql": EXACT_DECIMALS + [
        ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"),
        ("TINYINT UNSIGNED", "200", "200"),
        ("MEDIUMINT", "-8388608", "-8388608"),
        ("INT(6) ZEROFILL", "42", "42"),
        ("DECIMAL(6,2) ZEROFILL", "0.5", "0.50"),
        ("BOOLEAN", "TRUE", "1"),
        ("BIT(1)", "1", "true"),
        ("BIT(1)", "0", "false"),
        ("BIT(8)", "49", "49"),
        ("BIT(64)", "18446744073709551615", "18446744073709551615"),
        ("FLOAT", "0.1", "0.1"),
        ("FLOAT", "1234567.9", "1234567.9"),
        ("VARBINARY(8)", "x'00ff10'", '"AP8Q"'),
        ("BLOB", "x''", '""'),
        ("VARCHAR(8) CHARACTER SET latin1", "'é€'", '"é€"'),
        ("VARCHAR(8) COLLATE utf8mb4_bin", "'é'", '"é"'),
        ("DATETIME(6)", "'2024-01-02 03:04:05.25'", '"2024-01-02T03:04:05.25"'),
        ("DATETIME(3)", "'2024-01-02 03:04:10'", '"2024-01-02T03:04:10"'),
        ("TIMESTAMP NULL", "'2024-01-02 05:45:00'", '"2024-01-02T00:00:00Z"'),
        ("TIME(1)", "'-838:59:58.5'", '"-838:59:58.5"'),
        ("YEAR", "2024", "2024"),
        ("ENUM('calm','wild')", "'wild'", '"wild"'),
        ("SET('a','b','c')", "'c,a'", '"a,c"'),
    ],
}
SOURCES = {
    "table": {"table": "sample"},
    "query": {"query": "SELECT * FROM sample WHERE id = {id}"},
    "ordered": {"query": "SELECT * FROM sample WHERE id = {id} ORDER BY c2, c1"},
    "union": {"query": "SELECT * FROM sample WHERE id = {id}"
                       " UNION ALL SELECT * FROM sample WHERE id = {id} AND id < 0"},
}


def test_every_type_is_written_exactly(database, start_node):
    cases = COMMON + TYPES[database.kind]
    if database.kind == "postgres":
        database.execute("CREATE TYPE mood AS ENUM ('calm')", "CREATE DOMAIN positive AS int")
    columns = ", ".join(f"c{i} {case[0]}" for i, case in enumerate(cases))
    literals = ", ".join(case[1] for case in cases)
    database.execute(f"CREATE TABLE sample (id INTEGER PRIMARY KEY, {columns})",
                     *(f"INSERT INTO sample VALUES ({n}, {literals})" for n in range(8)))
    node = start_node(database.config(
        {name: {"key": name + ":{id}", **source} for name, source in SOURCES.items()}, connections=1
    ))
    fields = ",".join(f'"c{i}":{case[2]}' for i, case in enumerate(cases))
    for name in SOURCES:
        rows = [node.client.get(f"{name}:0")] + node.client.mget(f"{name}:{n}" for n in range(1, 8))
        for n, row in enumerate(rows):
            assert row.decode().split(',"c') == f'{{"id":{n},{fields}}}'.split(',"c'), name


def test_text_keeps_every_character(database, start_node):
    database.execute("CREATE TABLE product (id INTEGER PRIMARY KEY, name TEXT)")
    database.insert("product", [(1, TEXT)])
    node = start_node(database.config())
    assert node.client.get("product:1").decode() == f'{{"id":1,"name":{TEXT_JSON}}}'


def test_floats_read_back_as_they_were_stored(database, start_node):
    numbers = [struct.unpack("d", struct.pack("Q", n * 0x9E3779B97F4A7C15 % 0x7FE << 52 | n**7))[0]
               for n in range(1, 100)]
    database.execute("CREATE TABLE product (id INTEGER PRIMARY KEY, x DOUBLE PRECISION)")
    database.insert("product", enumerate(numbers))
    node = start_node(database.config())
    rows = node.client.mget(f"product:{n}" for n in range(len(numbers)))
    assert [json.loads(row, parse_int=float)["x"] for row in rows] == numbers


def test_value_gives_one_columns_bytes(database, start_node):
    binary = "bytea" if database.kind == "postgres" else "BLOB"
    database.execute(f"CREATE TABLE page (id INTEGER PRIMARY KEY, body TEXT, image {binary})")
    database.insert("page", [(1, TEXT, bytes(range(256)) * 2), (2, "", b""), (3, None, None)])
    node = start_node(database.config({
        "body": {"key": "body:{id}", "table": "page", "value": "body"},
        "image": {"key": "image:{id}", "query": "SELECT * FROM page WHERE id = {id}",
                  "value": "image"},
    }))
    assert node.client.mget("body:1", "body:2", "body:3") == [TEXT.encode(), b"", None]
    assert node.client.mget("image:1", "image:2", "image:3") == [bytes(range(256)) * 2, b"", None]


@pytest.mark.parametrize("kind, function", [
    ("sqlite", "json_object"), ("postgres", "json_build_object"), ("mysql", "JSON_OBJECT"),
])
def test_json_that_a_query_builds_is_nested(request, start_node, kind, function):
    database = request.getfixturevalue(kind)
    database.create_products()
    query = f"SELECT {function}('n', name) AS j FROM product WHERE id = {{id}}"
    node = start_node(database.config({"p": {"key": "p:{id}", "query": query}}, connections=1))
    assert node.client.mget(f"p:{n}" for n in range(1, 5)) == [
        b'{"j":{"n":"product %d"}}' % n for n in range(1, 5)
    ]


def test_a_union_leaves_computed_columns_as_the_plain_query_gives_them(mysql, start_node):
    mysql.execute("CREATE TABLE t (id INT, n INT, f FLOAT, g DOUBLE(9,2), b BIT(8), one BIT(1),"
                  " at TIMESTAMP(3) NULL, j JSON, body TEXT)")
    same = ("2024-01-02 03:04:05.5", "[1, 2]", "é" * 150)
    mysql.insert("t", ((id, n, 0.1 * n, n / 7, 48 + n, n % 2, *same)
                       for id in range(8) for n in (1, 2, 4)))
    columns = ["avg(n)", "sum(n) / 3", "avg(f)", "max(f)", "avg(g)", "sum(g) / 3", "max(b)",
               "max(one)", "max(at)", "max(j)", "group_concat(body)", "NULL", "count(*) > 1",
               "json_array(max(n))", "timediff(max(at), min(at))", "bit_or(n)", "max(n) * 1e-1"]
    query = f"SELECT {', '.join(columns)} FROM t WHERE id = {{id}}"
    node = start_node(mysql.config({"q": {"key": "q:{id}", "query": query}}, connections=1))
    alone = json.loads(node.client.get("q:0"))
    assert (alone["max(b)"], alone["max(one)"], alone["avg(g)"]) == (52, True, 0.333333)
    for row in node.client.mget(f"q:{id}" for id in range(1, 8)):
        assert json.loads(row) == alone
    assert mysql.queries() <= 3
