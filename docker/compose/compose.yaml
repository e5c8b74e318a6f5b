# Patchbay with PostgreSQL, an OpenTelemetry collector and Jaeger. In this folder:
#   (umask 077; echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env)
#   docker compose up --build --wait
#   docker compose exec patchbay patchbay keys new NAME
name: patchbay

x-password: &password "${POSTGRES_PASSWORD:?put one in .env, as the top of compose.yaml shows}"

services:
  patchbay:
    build:
      context: ../..
      dockerfile: docker/Dockerfile
      target: minimal # or runtimes, for npx and uvx
    environment:
      PGPASSWORD: *password
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
      # Jaeger takes traces alone; metrics are at /metrics.
      OTEL_METRICS_EXPORTER: none
    ports: ["127.0.0.1:7373:7373"]
    volumes:
      # A folder, since a mounted file would miss an editor's saves.
      - ./config:/etc/patchbay:ro
      - patchbay:/var/lib/patchbay
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 1g
    stop_grace_period: 35s
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
      collector: {condition: service_started}

  postgres:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: patchbay
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # By TCP, since the server that sets up a new database listens on a socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=patchbay]
      interval: 2s
      retries: 30
    restart: unless-stopped

  collector:
    image: docker.io/otel/opentelemetry-collector:0.135.0
    volumes: ["./collector.yaml:/etc/otelcol/config.yaml:ro"]
    restart: unless-stopped
    depends_on: [jaeger]

  # It keeps traces in memory, and has no sign-in.
  jaeger:
    image: docker.io/jaegertracing/jaeger:2.10.0
    ports: ["127.0.0.1:16686:16686"]
    restart: unless-stopped

volumes:
  patchbay:
  postgres:
