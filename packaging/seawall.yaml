# `seawall reference options` lists every option, and `seawall init URL` writes the origins and
# caches from a database's schema. ${NAME} comes from /etc/seawall/environment.

listen: 127.0.0.1:6380
http: 127.0.0.1:6381
memory: 256MB

# Nodes that share a Redis form one cache.
#redis: redis://127.0.0.1:6379

#origins:
#  shop:
#    url: postgres://app:${DB_PASSWORD}@127.0.0.1/shop
#caches:
#  product:
#    key: product:{id}
#    origin: shop
#    table: product
