"""Ordinary cache-aside code, which runs unchanged on Redis and at each stage of docs/migration.md.

    python3 cache_aside.py redis://127.0.0.1:6380 shop.db
"""

import json
import sqlite3
import sys
from typing import Any, Optional

import redis

Product = dict[str, Any]


class Shop:
    def __init__(self, url: str, path: str) -> None:
        self.cache = redis.Redis.from_url(url)
        self.database = sqlite3.connect(path)
        self.database.row_factory = sqlite3.Row
        self.queries = 0

    def product(self, product_id: int) -> Optional[Product]:
        key = f"product:{product_id}"
        if (cached := self.cache.get(key)) is not None:
            return dict(json.loads(cached))
        self.queries += 1
        query = "SELECT id, name FROM product WHERE id = ?"
        if (row := self.database.execute(query, [product_id]).fetchone()) is None:
            return None
        self.cache.set(key, json.dumps(dict(row)), ex=600)
        return dict(row)

    def rename(self, product_id: int, name: str) -> None:
        with self.database:
            self.database.execute("UPDATE product SET name = ? WHERE id = ?", [name, product_id])
        self.cache.delete(f"product:{product_id}")  # after the commit


def main() -> None:
    shop = Shop(sys.argv[1], sys.argv[2])
    print(shop.product(42))
    print(shop.product(42))
    shop.rename(42, "kettle")
    print(shop.product(42))
    print(f"{shop.queries} queries of our own")


if __name__ == "__main__":
    main()
