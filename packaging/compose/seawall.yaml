listen: ":6380"
http: ":6381"
password: ${SEAWALL_PASSWORD}
redis: redis://redis:6379
origins:
  shop:
    url: postgres://app:${DB_PASSWORD}@postgres/shop
caches:
  product:
    key: product:{id}
    origin: shop
    table: product
