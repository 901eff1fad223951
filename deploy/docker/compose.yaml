# Three nats-servers, two members and two gateways on one machine, with ports on its loopback alone.
# docs/cluster.md has the steps of the first start.
name: deedlog

x-nats: &nats
  image: nats:2.12-alpine
  command: [--config, /etc/nats/server.conf]
  restart: unless-stopped

x-nats-environment: &nats-environment
  NATS_LISTEN: 0.0.0.0:4222
  NATS_ROUTE_LISTEN: 0.0.0.0:6222
  NATS_STORE_DIR: /data
  NATS_ROUTES: >-
    ["nats://route:${NATS_ROUTE_PASSWORD:?}@nats-a:6222",
    "nats://route:${NATS_ROUTE_PASSWORD:?}@nats-b:6222",
    "nats://route:${NATS_ROUTE_PASSWORD:?}@nats-c:6222"]
  NATS_ROUTE_PASSWORD: ${NATS_ROUTE_PASSWORD:?}
  NATS_MEMBER_PASSWORD: ${NATS_MEMBER_PASSWORD:?}
  NATS_DASHBOARD_PASSWORD: ${NATS_DASHBOARD_PASSWORD:?}
  NATS_EXAMPLE_PASSWORD: ${NATS_EXAMPLE_PASSWORD:?}

x-deedlog: &deedlog
  image: deedlog
  build: { context: ../.., dockerfile: deploy/docker/Dockerfile }
  init: true
  restart: unless-stopped
  stop_grace_period: 30s

x-member: &member
  <<: *deedlog
  environment: { DEEDLOG_CONFIG: /member.json, DEEDLOG_KEY: "${MEMBER_KEY:-}" }
  configs: [{ source: member, target: /member.json }]
  secrets: [nats_member_password]
  depends_on: [nats-a, nats-b, nats-c]

x-gateway: &gateway
  <<: *deedlog
  command: gateway --url http://member-a:8080,http://member-b:8080 --listen 0.0.0.0:8080 --allow-plaintext
  environment: { DEEDLOG_CONFIG: /gateway.json, DEEDLOG_KEY: "${GATEWAY_KEY:-}" }
  configs: [{ source: gateway, target: /gateway.json }]

services:
  nats-a:
    <<: *nats
    environment: { <<: *nats-environment, NATS_NAME: nats-a }
    volumes: ["../nats:/etc/nats:ro", "nats-a:/data"]
    ports: ["127.0.0.1:4222:4222"]
  nats-b:
    <<: *nats
    environment: { <<: *nats-environment, NATS_NAME: nats-b }
    volumes: ["../nats:/etc/nats:ro", "nats-b:/data"]
    ports: ["127.0.0.1:4223:4222"]
  nats-c:
    <<: *nats
    environment: { <<: *nats-environment, NATS_NAME: nats-c }
    volumes: ["../nats:/etc/nats:ro", "nats-c:/data"]
    ports: ["127.0.0.1:4224:4222"]
  member-a:
    <<: *member
    command: serve --listen 0.0.0.0:8080 --allow-plaintext --advertise http://member-a:8080
    volumes:
      - member-a:/var/lib/deedlog
      - member-a-recovery:/var/lib/deedlog-recovery
      - signing-key:/var/lib/deedlog-key
    ports: ["127.0.0.1:8080:8080"]
  member-b:
    <<: *member
    command: >-
      serve --listen 0.0.0.0:8080 --allow-plaintext --advertise http://member-b:8080
      --follow http://member-a:8080 --verifier-key "${VERIFIER_KEY:-}"
    volumes:
      - member-b:/var/lib/deedlog
      - member-b-recovery:/var/lib/deedlog-recovery
      - signing-key:/var/lib/deedlog-key
    ports: ["127.0.0.1:8081:8080"]
  gateway-a:
    <<: *gateway
    volumes: ["gateway-a:/var/lib/deedlog"]
    ports: ["127.0.0.1:8090:8080"]
  gateway-b:
    <<: *gateway
    volumes: ["gateway-b:/var/lib/deedlog"]
    ports: ["127.0.0.1:8091:8080"]

configs:
  member: { file: member.json }
  gateway: { file: gateway.json }

secrets:
  nats_member_password: { environment: NATS_MEMBER_PASSWORD }

volumes:
  nats-a:
  nats-b:
  nats-c:
  member-a:
  member-b:
  member-a-recovery:
  member-b-recovery:
  signing-key:
  gateway-a:
  gateway-b:
