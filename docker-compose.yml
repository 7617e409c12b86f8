# The three secrets have no default. docs/operations.md shows how to make them.
name: fairdiag

x-fairdiag: &fairdiag
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: &settings
    FAIRDIAG_DATABASE_URL: postgresql://fairdiag:${POSTGRES_PASSWORD:?Set it in .env}@postgres:5432/fairdiag
    FAIRDIAG_BROKER_URL: redis://:${REDIS_PASSWORD:?Set it in .env}@redis:6379/0
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *fairdiag
  command: [fairdiag, worker]
  healthcheck:
    test: [CMD, fairdiag, worker, --check]
    interval: 30s
    timeout: 15s
    start_period: 60s

services:
  api:
    <<: *fairdiag
    command: [fairdiag, serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    environment:
      <<: *settings
      FAIRDIAG_ADMIN_KEY: ${FAIRDIAG_ADMIN_KEY:?Set it in .env}
    ports: ["${FAIRDIAG_PUBLISH:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health/ready')"]
      interval: 10s
      timeout: 10s
      start_period: 60s

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      args: {TORCH_INDEX: "https://pypi.org/simple"}
    environment:
      <<: *settings
      FAIRDIAG_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  migrate:
    <<: *fairdiag
    command: [fairdiag, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fairdiag
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fairdiag]
      interval: 5s
      retries: 12

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?Set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set it in .env}
    volumes: [redis:/data]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep PONG]
      interval: 5s
      retries: 12

volumes:
  postgres:
  redis:
