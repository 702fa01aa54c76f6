# Headrace on one machine. docs/kubernetes.md says how to make the .env file that this needs.
name: headrace

x-tokens: &tokens
  HEADRACE_TOKENS: >-
    app:deliver+read:${APP_TOKEN:?set it in deploy/.env}
    operator:operate:${OPERATOR_TOKEN:?set it in deploy/.env}
    worker:work:${WORKER_TOKEN:?set it in deploy/.env}
    conductor:work+deliver+operate:${CONDUCTOR_TOKEN:?set it in deploy/.env}

x-stores: &stores
  HEADRACE_DATABASE_URL: postgresql://headrace:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres:5432/headrace
  HEADRACE_NATS_URL: nats://${NATS_TOKEN:?set it in deploy/.env}@nats:4222

x-addresses: &addresses
  HEADRACE_HOST: 0.0.0.0
  HEADRACE_INTAKE_ADDRESS: intake:7440
  HEADRACE_SCHEDULER_ADDRESS: scheduler:7441
  HEADRACE_PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:7480}

x-confined: &confined
  image: headrace
  # It is built here. A registry's image of that name would be a stranger's.
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *confined
  restart: unless-stopped
  stop_grace_period: 35s
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - >-
        import http.client, os;
        call = http.client.HTTPConnection("127.0.0.1", os.environ["HEADRACE_HTTP_PORT"]);
        call.request("GET", "/readyz");
        raise SystemExit(call.getresponse().status != 200)
    interval: 10s
    timeout: 5s
    start_period: 60s

x-on-database: &on-database
  <<: *service
  networks: [default, stores]
  depends_on:
    migrate: {condition: service_completed_successfully}
    nats: {condition: service_started}

x-caller: &caller
  <<: *service
  depends_on:
    intake: {condition: service_healthy}
    scheduler: {condition: service_healthy}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: headrace
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256m
    networks: [stores]
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=headrace]
      interval: 2s
      start_period: 60s

  nats:
    image: nats:2
    restart: unless-stopped
    command: [--auth, "${NATS_TOKEN}"]
    networks: [stores]

  migrate:
    <<: *confined
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: ${EXTRAS:-}
    command: [migrate]
    environment: *stores
    networks: [stores]
    depends_on:
      postgres: {condition: service_healthy}

  intake:
    <<: *on-database
    command: [serve, intake]
    environment:
      <<: [*addresses, *tokens, *stores]
      HEADRACE_HTTP_PORT: "7480"
    ports: ["127.0.0.1:7440:7440", "127.0.0.1:7480:7480"]

  scheduler:
    <<: *on-database
    command: [serve, scheduler]
    environment:
      <<: [*addresses, *tokens, *stores]
      HEADRACE_HTTP_PORT: "7481"
    ports: ["127.0.0.1:7441:7441"]

  retention:
    <<: *on-database
    command: [serve, retention]
    environment:
      <<: [*addresses, *tokens, *stores]
      HEADRACE_HTTP_PORT: "7482"

  worker:
    <<: *caller
    image: headrace-worker
    build:
      context: worker
      additional_contexts:
        headrace: service:migrate
    environment:
      <<: *addresses
      HEADRACE_TOKEN: ${WORKER_TOKEN}
      HEADRACE_HTTP_PORT: "7485"
    # Your longest step, and 35 s to report it.
    stop_grace_period: 5m35s

  console:
    <<: *caller
    command: [serve, console]
    environment:
      <<: [*addresses, *tokens]
      HEADRACE_HTTP_PORT: "7483"
    ports: ["127.0.0.1:7483:7483"]

  conductor:
    <<: *caller
    # Set COMPOSE_PROFILES=conductor and EXTRAS=conductor in .env.
    profiles: [conductor]
    command: [serve, conductor]
    environment:
      <<: [*addresses, *tokens]
      HEADRACE_TOKEN: ${CONDUCTOR_TOKEN}
      HEADRACE_HTTP_PORT: "7484"
    ports: ["127.0.0.1:7484:7484"]

networks:
  stores:
    internal: true

volumes:
  postgres:
