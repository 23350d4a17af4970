# docs/deployment.md has the steps. Run init.sh first.
name: crossfix

services:
  proxy:
    image: caddy:2.10
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      CROSSFIX_HOST: ${CROSSFIX_HOST:?Run init.sh, and pass --env-file secrets/compose.env}
      CROSSFIX_TLS: ${CROSSFIX_TLS}
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - proxy:/data
    secrets: [server.crt, server.key]
    depends_on: [server]

  server:
    build:
      context: ..
      dockerfile: deploy/server.Dockerfile
    # Its own worker runs beside any others. Add --no-worker once those are enough.
    command: [serve, --host, 0.0.0.0, --worker]
    restart: unless-stopped
    init: true
    environment:
      CROSSFIX_URL: https://${CROSSFIX_HOST}
      DATABASE_URL: postgres://crossfix:${POSTGRES_PASSWORD}@database/crossfix
      CELERY_BROKER_URL: rediss://server:${REDIS_SERVER_PASSWORD}@redis:6380/0
      CROSSFIX_CA_FILE: /run/secrets/ca.crt
      CROSSFIX_METRICS_TOKEN: ${CROSSFIX_METRICS_TOKEN}
      CROSSFIX_LOG_FORMAT: json
      # It publishes no port, so only the containers here can claim to be the proxy.
      FORWARDED_ALLOW_IPS: "*"
    volumes:
      - data:/data
    secrets: [ca.crt]
    depends_on:
      database:
        condition: service_healthy
      redis:
        condition: service_started

  database:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: crossfix
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, crossfix]
      interval: 3s
      retries: 40

  redis:
    image: redis:7.2
    restart: unless-stopped
    user: redis
    working_dir: /run/secrets
    command: [redis-server, /etc/redis.conf]
    ports: ["6380:6380"]
    volumes:
      - ./redis.conf:/etc/redis.conf:ro
    secrets: [server.crt, server.key, users.acl]

volumes:
  data:
  database:
  proxy:

secrets:
  ca.crt:
    file: secrets/ca.crt
  server.crt:
    file: secrets/server.crt
  server.key:
    file: secrets/server.key
  users.acl:
    file: secrets/users.acl
