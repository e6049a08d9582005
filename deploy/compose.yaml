# Three NATS servers and a fold service. In this directory:
#
#   (umask 077; for name in NATS_PASSWORD FOLDGRAPH_TOKEN FOLDGRAPH_CALLBACK_KEY; do
#     echo "$name=$(openssl rand -hex 24)"; done > .env)
#   docker compose up -d
#   docker compose run --rm -v "$PWD/../examples:/graphs:ro" engine engine deploy /graphs/report.yaml
#
# On one machine the three share a disk, so this shows the shape of a cluster and lacks its safety.
name: foldgraph

x-nats: &nats
  image: nats:2.15-alpine
  command: [--config, /etc/nats/foldgraph.conf]
  configs:
    - {source: nats, target: /etc/nats/foldgraph.conf}
  restart: unless-stopped

# nats-server parses a variable's text, so the quotes keep a password that begins with a digit as it is.
x-password: &password '"${NATS_PASSWORD:?set it in .env}"'

services:
  nats1:
    <<: *nats
    environment: {NAME: nats1, SERVICE_PASSWORD: *password}
    volumes: ["nats1:/data"]
  nats2:
    <<: *nats
    environment: {NAME: nats2, SERVICE_PASSWORD: *password}
    volumes: ["nats2:/data"]
  nats3:
    <<: *nats
    environment: {NAME: nats3, SERVICE_PASSWORD: *password}
    volumes: ["nats3:/data"]

  engine:
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [engine, serve, --replicas, "3", --http, "0.0.0.0:2024"]
    environment:
      NATS_URL: nats://nats1:4222,nats://nats2:4222,nats://nats3:4222
      NATS_USER: service
      NATS_PASSWORD: ${NATS_PASSWORD:?set it in .env}
      FOLDGRAPH_TOKEN: ${FOLDGRAPH_TOKEN:?set it in .env}
      FOLDGRAPH_CALLBACK_KEY: ${FOLDGRAPH_CALLBACK_KEY:?set it in .env}
      FOLDGRAPH_INDEX: index.db # in /data; without it, each start reads the whole log into memory
    volumes: ["engine:/data"]
    ports: ["127.0.0.1:2024:2024"]
    depends_on: [nats1, nats2, nats3]
    restart: unless-stopped # also if it starts before the servers have formed a cluster
    stop_grace_period: 30s # longer than --drain

configs:
  nats: {file: nats.conf}

volumes:
  engine:
  nats1:
  nats2:
  nats3:
