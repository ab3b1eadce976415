"""Reading through Seawall: nil means that there is no row, and every failure is an error.

    seawall demo &
    python3 read_through.py redis://127.0.0.1:6380 42 999999999 abc
"""

import json
import sys

import redis


def describe(cache: "redis.Redis[bytes]", product_id: str) -> str:
    """What a web handler would answer. It never falls back on the database, which is guarded."""
    try:
        row = cache.get(f"product:{product_id}")
    except redis.ResponseError as error:
        code = str(error).partition(" ")[0]
        if code == "INVALIDKEY":
            return "400 not a product id"
        if code in ("OVERLOADED", "UNAVAILABLE"):
            return "503 try again later"
        raise
    return "404 no such product" if row is None else f"200 {json.loads(row)['name']}"


def main() -> None:
    cache = redis.Redis.from_url(sys.argv[1])
    for product_id in sys.argv[2:]:
        print(describe(cache, product_id))


if __name__ == "__main__":
    main()
