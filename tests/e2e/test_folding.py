"""Whatever characters MariaDB itself equates, no spelling outlives an invalidation."""

import pytest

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
