# export DB_PASSWORD=... SEAWALL_PASSWORD=...
# docker compose -f packaging/compose/compose.yaml up --build
# REDISCLI_AUTH=$SEAWALL_PASSWORD redis-cli -p 6380 GET product:42
name: seawall
services:
  seawall:
    build: {context: ../.., dockerfile: packaging/Dockerfile}
    environment:
      DB_PASSWORD: ${DB_PASSWORD:?}
      SEAWALL_PASSWORD: ${SEAWALL_PASSWORD:?}
    ports: ["127.0.0.1:6380:6380", "127.0.0.1:6381:6381"]
    volumes: ["./seawall.yaml:/etc/seawall/seawall.yaml:ro", "state:/var/lib/seawall"]
    depends_on: [postgres, redis]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/6380"]
      interval: 5s
    stop_grace_period: 40s
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  redis:
    image: redis:7
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, volatile-lru]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: app
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: ${DB_PASSWORD:?}
    volumes: ["./shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro"]

volumes:
  state:
