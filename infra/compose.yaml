# One host. Set FRESHGATE_ADMIN_KEY, REDIS_PASSWORD and GRAFANA_PASSWORD, then:
#   docker compose -f infra/compose.yaml up --build
name: freshgate

x-role: &role
  build: {context: .., dockerfile: infra/Dockerfile}
  restart: unless-stopped
  init: true
  environment:
    FRESHGATE_ADMIN_KEY: ${FRESHGATE_ADMIN_KEY:?set it to a long random key}
    FRESHGATE_REDIS_URL: redis://:${REDIS_PASSWORD:?set it to random letters and digits}@redis:6379/0
    FRESHGATE_TEMPORAL_ADDRESS: temporal:7233
    FRESHGATE_TEMPORAL_UI_URL: http://127.0.0.1:8233
    FRESHGATE_INITIAL_STAGE:
    FRESHGATE_UPSTREAM_URL:
    FRESHGATE_UPSTREAM_MODEL:
    FRESHGATE_UPSTREAM_API_KEY:
    FRESHGATE_UPSTREAM_FLAVOR:
  volumes: [data:/data]
  depends_on:
    redis: {condition: service_healthy}
    temporal: {condition: service_healthy}

services:
  api:
    <<: *role
    command: [api]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *role
    command: [worker]

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: [redis:/data]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

  temporal:
    image: temporalio/temporal:1.7.0
    restart: unless-stopped
    user: root  # a new volume belongs to root
    command: [server, start-dev, --ip, 0.0.0.0, --db-filename, /data/temporal.sqlite]
    ports: ["127.0.0.1:8233:8233"]
    volumes: [temporal:/data]
    healthcheck:
      test: [CMD, temporal, operator, cluster, health]
      interval: 5s

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    secrets: [admin_key]
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to the password for Grafana's admin}
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana

secrets:
  admin_key: {environment: FRESHGATE_ADMIN_KEY}

volumes: {data: {}, redis: {}, temporal: {}, prometheus: {}, grafana: {}}
