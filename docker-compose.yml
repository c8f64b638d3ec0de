# Needs POSTGRES_PASSWORD (letters and digits) and ROWLEDGER_MASTER_KEY. See docs/operations.md.
x-rowledger: &rowledger
  build: .
  image: rowledger
  restart: unless-stopped
  init: true
  # Long enough for open writes to be answered.
  stop_grace_period: 90s
  environment:
    ROWLEDGER_DATABASE_URL: postgresql://rowledger:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}@postgres/rowledger
    ROWLEDGER_MASTER_KEY: ${ROWLEDGER_MASTER_KEY:?Set ROWLEDGER_MASTER_KEY}
  depends_on:
    postgres:
      condition: service_healthy

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: rowledger
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes:
      - ledger:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rowledger]
      interval: 5s
      timeout: 5s
      retries: 12

  api:
    <<: *rowledger
    command: [serve, --no-worker, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/ready')"]
      interval: 10s
      timeout: 5s
      retries: 6

  worker:
    <<: *rowledger
    command: [worker]
    healthcheck:
      # A worker has no port. This shows that its container can reach the database and open the ledger.
      test: [CMD, rowledger, token, list]
      interval: 60s
      timeout: 20s
      retries: 3

volumes:
  ledger:
