# Written by `handloom deploy` (6caa60263aa3), which does not overwrite your edits.
# Three NATS servers, with a copy of every stream on each:
# docker compose -f compose.yaml -f compose.cluster.yaml up --build --wait
# With -f, Compose reads only the files named. Add -f compose.override.yaml if you have one.
services:
  nats:
    image: nats:2.15.1
    command: [--config, /etc/nats/nats-cluster.conf]
    environment:
      NATS_PASSWORD: ${NATS_PASSWORD:?handloom deploy writes it to .env}
      NATS_NAME: nats
      NATS_ROUTE_PASSWORD: ${NATS_ROUTE_PASSWORD:?handloom deploy writes it to .env}
      NATS_ROUTES: '["nats://route:${NATS_ROUTE_PASSWORD:?handloom deploy writes it to .env}@nats:6222", "nats://route:${NATS_ROUTE_PASSWORD:?handloom deploy writes it to .env}@nats-2:6222", "nats://route:${NATS_ROUTE_PASSWORD:?handloom deploy writes it to .env}@nats-3:6222"]'
    volumes:
      - nats-1:/data
      - ./nats.conf:/etc/nats/nats.conf:ro
      - ./nats-cluster.conf:/etc/nats/nats-cluster.conf:ro
    stop_grace_period: 30s
    restart: unless-stopped
  nats-2:
    image: nats:2.15.1
    command: [--config, /etc/nats/nats-cluster.conf]
    environment:
      NATS_PASSWORD: ${NATS_PASSWORD:?handloom deploy writes it to .env}
      NATS_NAME: nats-2
      NATS_ROUTE_PASSWORD: ${NATS_ROUTE_PASSWORD:?handloom deploy writes it to .env}
      NATS_ROUTES: '["nats://route:${NATS_ROUTE_PASSWORD:?handloom deploy writes it to .env}@nats:6222", "nats://route:${NATS_ROUTE_PASSWORD:?handloom deploy writes it to .env}@nats-2:6222", "nats://route:${NATS_ROUTE_PASSWORD:?handloom deploy writes it to .env}@nats-3:6222"]'
    volumes:
      - nats-2:/data
      - ./nats.conf:/etc/nats/nats.conf:ro
      - ./nats-cluster.conf:/etc/nats/nats-cluster.conf:ro
    stop_grace_period: 30s
    restart: unless-stopped
  nats-3:
    image: nats:2.15.1
    command: [--config, /etc/nats/nats-cluster.conf]
    environment:
      NATS_PASSWORD: ${NATS_PASSWORD:?handloom deploy writes it to .env}
      NATS_NAME: nats-3
      NATS_ROUTE_PASSWORD: ${NATS_ROUTE_PASSWORD:?handloom deploy writes it to .env}
      NATS_ROUTES: '["nats://route:${NATS_ROUTE_PASSWORD:?handloom deploy writes it to .env}@nats:6222", "nats://route:${NATS_ROUTE_PASSWORD:?handloom deploy writes it to .env}@nats-2:6222", "nats://route:${NATS_ROUTE_PASSWORD:?handloom deploy writes it to .env}@nats-3:6222"]'
    volumes:
      - nats-3:/data
      - ./nats.conf:/etc/nats/nats.conf:ro
      - ./nats-cluster.conf:/etc/nats/nats-cluster.conf:ro
    stop_grace_period: 30s
    restart: unless-stopped
  gateway:
    environment:
      NATS_URL: nats://nats:4222,nats://nats-2:4222,nats://nats-3:4222
  projector:
    environment:
      NATS_URL: nats://nats:4222,nats://nats-2:4222,nats://nats-3:4222
  agent-researcher:
    environment:
      NATS_URL: nats://nats:4222,nats://nats-2:4222,nats://nats-3:4222
  agent-analyst:
    environment:
      NATS_URL: nats://nats:4222,nats://nats-2:4222,nats://nats-3:4222
  agent-writer:
    environment:
      NATS_URL: nats://nats:4222,nats://nats-2:4222,nats://nats-3:4222
  agent-mission:
    environment:
      NATS_URL: nats://nats:4222,nats://nats-2:4222,nats://nats-3:4222
volumes:
  nats-1: {}
  nats-2: {}
  nats-3: {}
