"""Random schemas and rows on a real server: each change invalidates its own keys, with no clear.

SEAWALL_SEED gives other schemas.
"""

import datetime
import json
import os
import random
import uuid

import pytest

SEED = int(os.environ.get("SEAWALL_SEED", 1))
ALPHABETS = {
    "utf8mb4": "aZ é中😀'\\", "utf8mb3": "aZé中", "ascii": "aZ~?", "latin1": "aZé€ÿ",
    "cp1251": "aЖя", "gbk": "a中文丂", "big5": "a中文功", "sjis": "a表ｱ日", "euckr": "a한글",
    "ujis": "a日ｱ丂", "ucs2": "aé中", "utf16": "aé中😀", "utf16le": "a中😀", "utf32": "aé😀",
}
LABELS = ["a", "it's", "é", "back\\slash", "x y", "(z)"]


class Raw(str):
    """SQL, where a value would be."""


class Types:
    """Each method gives a type, and a function that gives a value and its spelling in a key."""

    def __init__(self, rng, db):
        self.rng = rng
        self.db = db
        self.keys = [self.integer, self.decimal, self.text, self.text, self.text, self.binary,
                     self.enum, self.set, self.bit, self.year, self.date, self.time, self.datetime,
                     self.timestamp]
        if db.is_mariadb:
            self.keys += [self.uuid, self.inet4, self.inet6]

    def any(self):
        return self.rng.choice(self.keys + [self.other] * 5)()

    def other(self):
        kinds = [("FLOAT", 1.5), ("DOUBLE", -2.25), ("JSON", '{"a": [1, "b"]}'),
                 ("BLOB", b"\0" * 300), ("TINYBLOB", b"x"), ("MEDIUMTEXT", "m" * 70000),
                 ("LONGBLOB", b""), ("POINT", Raw("POINT(1, 2)"))]
        if self.db.is_mariadb:
            kinds += [("VARCHAR(255) CHARSET latin1 COMPRESSED", "c" * 200),
                      ("VARCHAR(20) COMPRESSED", "c"), ("TEXT COMPRESSED", "c" * 500)]
        else:
            kinds += [("VECTOR(2)", Raw("STRING_TO_VECTOR('[1, 2]')"))]
        name, value = self.rng.choice(kinds)
        return name, lambda: (value, None)

    def _number(self, low, high):
        return self.rng.choice([low, high, max(low, 0), self.rng.randint(low, high),
                                self.rng.randint(low, high), max(low, self.rng.randint(-1, 1))])

    @staticmethod
    def _plain(name, make):
        return name, lambda: (lambda value: (value, str(value)))(make())

    def integer(self):
        name, bits = self.rng.choice(
            [("TINYINT", 8), ("SMALLINT", 16), ("MEDIUMINT", 24), ("INT", 32), ("BIGINT", 64)])
        sign = self.rng.choice(["", " UNSIGNED", " ZEROFILL"])
        low = 0 if sign else -2 ** (bits - 1)
        return self._plain(name + sign, lambda: self._number(low, low + 2 ** bits - 1))

    def decimal(self):
        digits = self.rng.randint(1, 65)
        scale = self.rng.choice([0, self.rng.randint(0, min(digits, 30)), min(digits, 30)])

        def make():
            number = self._number(1 - 10 ** digits, 10 ** digits - 1)
            whole, part = divmod(abs(number), 10 ** scale)
            return "-" * (number < 0) + str(whole) + (f".{part:0{scale}}" if scale else "")
        return self._plain(f"DECIMAL({digits},{scale})", make)

    def text(self):
        charset = self.rng.choice(list(ALPHABETS))
        name = self.rng.choice(["CHAR(9)", "CHAR(130)", "VARCHAR(9)", "VARCHAR(300)", "TEXT"])
        return self._plain(f"{name} CHARSET {charset}", lambda: "".join(
            self.rng.choices(ALPHABETS[charset], k=self.rng.randint(1, 8))) + "k")

    def binary(self):
        name = self.rng.choice(["BINARY(4)", "VARBINARY(4)", "VARBINARY(300)", "BLOB"])
        return name, lambda: (bytes(self.rng.choices(b"\1aB ", k=3)) + b"k",) * 2

    def _labels(self, count):
        labels = LABELS + [f"l{n}" for n in range(count)]
        return labels, ",".join(map(self.db.connection.escape, labels))

    def enum(self):
        labels, listed = self._labels(self.rng.choice([0, 300]))
        return self._plain(f"ENUM({listed})", lambda: self.rng.choice(labels[:6] + labels[-2:]))

    def set(self):
        labels, listed = self._labels(self.rng.choice([0, 11, 58]))
        return self._plain(f"SET({listed})", lambda: ",".join(
            sorted(self.rng.sample(labels, 2), key=labels.index)))

    def bit(self):
        bits = self.rng.choice([1, 7, 8, 9, 63])

        def make():
            number = self._number(0, 2 ** bits - 1)
            return number, json.dumps(bool(number) if bits == 1 else number)
        return f"BIT({bits})", make

    def year(self):
        return self._plain("YEAR", lambda: self._number(1901, 2155))

    def _moment(self, first, last):
        day = datetime.date(first, 1, 2) + datetime.timedelta(self._number(0, (last - first) * 365))
        return day.isoformat()

    def _clock(self, scale):
        fraction = f"{self._number(0, 10 ** scale):07}"[7 - scale:].rstrip("0")
        parts = [self._number(0, most) for most in (23, 59, 59)]
        return ":".join(f"{part:02}" for part in parts) + (f".{fraction}" if fraction else "")

    def date(self):
        return self._plain("DATE", lambda: self._moment(1000, 9999))

    def time(self):
        scale = self.rng.randint(0, 6)
        return self._plain(f"TIME({scale})", lambda: self._clock(scale))

    def datetime(self):
        scale = self.rng.randint(0, 6)
        return self._plain(f"DATETIME({scale})",
                           lambda: f"{self._moment(1000, 9999)}T{self._clock(scale)}")

    def timestamp(self):
        scale = self.rng.randint(0, 6)

        def make():
            moment = f"{self._moment(1970, 2037)}T{self._clock(scale)}"
            return moment, moment + "Z"
        return f"TIMESTAMP({scale}) NULL", make

    def uuid(self):
        def make():
            bits = self.rng.getrandbits(128) & self.rng.choice([-1, -1 << 24])
            text = str(uuid.UUID(int=bits, version=4))
            return text[:14] + self.rng.choice("147") + text[15:]
        return self._plain("UUID", make)

    def inet4(self):
        return self._plain("INET4", lambda: ".".join(str(self._number(0, 255)) for _ in range(4)))

    def inet6(self):
        def make():
            groups = self.rng.choices(["0", "0", "0", "ffff", "1", "a0b"], k=8)
            groups[:5] = self.rng.choice([groups[:5], "00000"])
            return self.db.execute(f"SELECT CAST('{':'.join(groups)}' AS INET6)")[0][0]
        return self._plain("INET6", make)


class Table:
    """The key `k` and a version `n`, among random columns. It has two pools of keys."""

    def __init__(self, types, name, key_type):
        rng = self.rng = types.rng
        self.db, self.name = types.db, name
        self.columns = [(f"c{n}", *types.any()) for n in range(rng.choice([0, 3, 12]))]
        key_name, make_key = key_type()
        self.columns.insert(rng.randint(0, len(self.columns)), ("k", key_name, None))
        pool = list({spelling: value for value, spelling in (make_key() for _ in range(8))}.items())
        self.values = [value for _, value in pool]
        self.keys = [name.encode() + b":" + (key if isinstance(key, bytes) else key.encode())
                     for key, _ in pool]
        parts = [f"{column} {kind}" for column, kind, _ in self.columns] + ["n INT"]
        if not key_name.startswith(("TEXT", "BLOB", "TIMESTAMP")) and rng.random() < 0.5:
            parts.append("PRIMARY KEY (k)")
        self.definition = f"CREATE TABLE {name} ({', '.join(parts)})"
        self.db.execute(self.definition)

    def insert(self):
        def cell(make):
            return None if self.rng.random() < 0.2 else make()[0]

        def literal(value):
            return value if isinstance(value, Raw) else self.db.connection.escape(value)

        rows = [[cell(make) if make else key for _, _, make in self.columns] + [0]
                for key in self.values[1:] or self.values]
        listed = "), (".join(",".join(map(literal, row)) for row in rows)
        self.db.execute(f"INSERT IGNORE INTO {self.name} VALUES ({listed})")

    def update(self):
        self.db.execute(f"UPDATE {self.name} SET n = n + 1")

    def move(self):
        key = self.db.connection.escape(self.values[0])
        self.db.execute(f"UPDATE IGNORE {self.name} SET k = {key}, n = 7 LIMIT 1")

    def delete(self):
        self.db.execute(f"DELETE FROM {self.name}")


@pytest.mark.parametrize("style", ["plain", "minimal", "noblob", "compressed", "older"])
def test_the_decoded_keys_are_those_of_the_changed_rows(fed_mysql, follow, style, request):
    db = fed_mysql
    types = Types(random.Random(f"{SEED} {style}"), db)
    settings = {}
    if style in ("minimal", "noblob"):
        db.execute(f"SET binlog_row_image = '{style}'")
    elif style == "older":
        settings = {"binlog_checksum": "NONE", "binlog_row_metadata": "FULL"}
        settings.update({"mysql56_temporal_format": 0} if db.is_mariadb else {})
    elif style == "compressed" and db.is_mariadb:
        settings = {"log_bin_compress": 1, "log_bin_compress_min_len": 10}
    elif style == "compressed":
        db.execute("SET binlog_transaction_compression = ON")
    for name, value in settings.items():
        setting = db.setting(name, value)
        setting.__enter__()
        request.addfinalizer(lambda setting=setting: setting.__exit__(None, None, None))

    db.execute("SET time_zone = '+00:00'")
    tables = [Table(types, f"t{n}", kind) for n, kind in enumerate(types.keys)]
    caches = {
        table.name: {"key": table.name + ":{k}", "table": table.name, "columns": ["n"],
                     "rows": "many", "filter": "off"}
        for table in tables
    }
    fleet = follow(db, caches, count=1, alone=True)
    [node] = fleet.nodes

    def read():
        return [node.client.mget(table.keys) for table in tables]

    def clears():
        info = node.client.info("all")
        return [info[f"cache_{table.name}"]["feed_clears"] for table in tables]

    before, cleared = read(), clears()
    for change in [Table.insert, Table.update, Table.move, Table.delete]:
        for table in tables:
            change(table)
        fleet.settle()
        heard = read()
        node.client.delete(*(key for table in tables for key in table.keys))
        truth = read()
        for table, *seen in zip(tables, before, heard, truth, cleared, clears()):
            about = (change.__name__, table.definition, table.keys, node.log)
            assert seen[1] == seen[2] and seen[3] == seen[4], about
            assert seen[0] != seen[2] or change is Table.move, about
        before = truth
