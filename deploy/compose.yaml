# Written by `handloom deploy` (ce3d747e7b4e), which does not overwrite your edits.
# docker compose up --build --wait
# Secrets come from .env. Put your own changes in compose.override.yaml.
name: demo
services:
  nats:
    image: nats:2.15.1
    command: [--config, /etc/nats/nats.conf]
    environment:
      NATS_PASSWORD: ${NATS_PASSWORD:?handloom deploy writes it to .env}
    volumes: ['nats:/data', './nats.conf:/etc/nats/nats.conf:ro']
    stop_grace_period: 30s
    restart: unless-stopped
  jaeger:
    image: jaegertracing/jaeger:2.10.0
    command:
      - --set=extensions.jaeger_storage.backends.some_storage.memory.max_traces=5000
    ports: ['127.0.0.1:16686:16686']
    restart: unless-stopped
  gateway:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: a2a,http,mcp
    command: [gateway, --host=0.0.0.0, --port=8080]
    environment:
      NATS_URL: nats://nats:4222
      NATS_USER: handloom
      HANDLOOM_DRAIN: '25'
      HANDLOOM_LOG_FORMAT: json
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
      OTEL_METRICS_EXPORTER: none
      HANDLOOM_JAEGER_URL: http://localhost:16686
      NATS_PASSWORD: ${NATS_PASSWORD:?handloom deploy writes it to .env}
      HANDLOOM_TOKEN: ${HANDLOOM_TOKEN:?handloom deploy writes it to .env}
      HANDLOOM_ANSWER_PRIVATE_KEY: ${HANDLOOM_ANSWER_PRIVATE_KEY:?handloom deploy writes it to .env}
      HANDLOOM_ANSWER_PUBLIC_KEYS: ${HANDLOOM_ANSWER_PUBLIC_KEYS:?handloom deploy writes it to .env}
      HANDLOOM_JWT_ISSUER: ${HANDLOOM_JWT_ISSUER:-}
      HANDLOOM_JWT_AUDIENCE: ${HANDLOOM_JWT_AUDIENCE:-}
      HANDLOOM_JWT_SECRET: ${HANDLOOM_JWT_SECRET:-}
      HANDLOOM_JWT_ROLES_CLAIM: ${HANDLOOM_JWT_ROLES_CLAIM:-}
      HANDLOOM_OPERATOR_ROLE: ${HANDLOOM_OPERATOR_ROLE:-}
      HANDLOOM_VIEWER_ROLE: ${HANDLOOM_VIEWER_ROLE:-}
      HANDLOOM_PUBLIC_TEAMS: ${HANDLOOM_PUBLIC_TEAMS:-}
      HANDLOOM_CORS_ORIGINS: ${HANDLOOM_CORS_ORIGINS:-}
      HANDLOOM_USER_RUNS: ${HANDLOOM_USER_RUNS:-}
      HANDLOOM_USER_STREAMS: ${HANDLOOM_USER_STREAMS:-}
      HANDLOOM_SECRETS_PUBLIC_KEYS: ${HANDLOOM_SECRETS_PUBLIC_KEYS:-}
    env_file:
      - path: gateway.env
        required: false
    ports: ['127.0.0.1:8080:8080']
    healthcheck:
      test:
        - CMD
        - python
        - -Ic
        - c=__import__('http.client').client.HTTPConnection('127.0.0.1:8080');c.request('GET','/readyz');exit(c.getresponse().status!=200)
      interval: 10s
      start_period: 90s
    stop_grace_period: 35s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    restart: unless-stopped
  projector:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: ''
    command: [projector, --health-host=127.0.0.1, --health-port=8081]
    environment:
      NATS_URL: nats://nats:4222
      NATS_USER: handloom
      HANDLOOM_DRAIN: '25'
      HANDLOOM_LOG_FORMAT: json
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
      OTEL_METRICS_EXPORTER: none
      NATS_PASSWORD: ${NATS_PASSWORD:?handloom deploy writes it to .env}
    env_file:
      - path: projector.env
        required: false
    healthcheck:
      test:
        - CMD
        - python
        - -Ic
        - c=__import__('http.client').client.HTTPConnection('127.0.0.1:8081');c.request('GET','/readyz');exit(c.getresponse().status!=200)
      interval: 10s
      start_period: 90s
    stop_grace_period: 35s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    restart: unless-stopped
    volumes: ['projector:/data']
  agent-researcher:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: openai
    command:
      - serve
      - ./services/handloom/cli/demo_team.py
      - --app=demo
      - --only=researcher
      - --health-host=127.0.0.1
      - --health-port=8082
    environment:
      NATS_URL: nats://nats:4222
      NATS_USER: handloom
      HANDLOOM_DRAIN: '25'
      HANDLOOM_LOG_FORMAT: json
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
      OTEL_METRICS_EXPORTER: none
      NATS_PASSWORD: ${NATS_PASSWORD:?handloom deploy writes it to .env}
      HANDLOOM_ANSWER_PUBLIC_KEYS: ${HANDLOOM_ANSWER_PUBLIC_KEYS:?handloom deploy writes it to .env}
      HANDLOOM_SECRETS_KEY: ${HANDLOOM_SECRETS_KEY:?handloom deploy writes it to .env}
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    env_file:
      - path: agent-researcher.env
        required: false
    healthcheck:
      test:
        - CMD
        - python
        - -Ic
        - c=__import__('http.client').client.HTTPConnection('127.0.0.1:8082');c.request('GET','/readyz');exit(c.getresponse().status!=200)
      interval: 10s
      start_period: 90s
    stop_grace_period: 35s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    restart: unless-stopped
  agent-analyst:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: gemini
    command:
      - serve
      - ./services/handloom/cli/demo_team.py
      - --app=demo
      - --only=analyst
      - --health-host=127.0.0.1
      - --health-port=8083
    environment:
      NATS_URL: nats://nats:4222
      NATS_USER: handloom
      HANDLOOM_DRAIN: '25'
      HANDLOOM_LOG_FORMAT: json
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
      OTEL_METRICS_EXPORTER: none
      NATS_PASSWORD: ${NATS_PASSWORD:?handloom deploy writes it to .env}
      HANDLOOM_ANSWER_PUBLIC_KEYS: ${HANDLOOM_ANSWER_PUBLIC_KEYS:?handloom deploy writes it to .env}
      HANDLOOM_SECRETS_KEY: ${HANDLOOM_SECRETS_KEY:?handloom deploy writes it to .env}
      GEMINI_API_KEY: ${GEMINI_API_KEY:-}
    env_file:
      - path: agent-analyst.env
        required: false
    healthcheck:
      test:
        - CMD
        - python
        - -Ic
        - c=__import__('http.client').client.HTTPConnection('127.0.0.1:8083');c.request('GET','/readyz');exit(c.getresponse().status!=200)
      interval: 10s
      start_period: 90s
    stop_grace_period: 35s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    restart: unless-stopped
  agent-writer:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: openai
    command:
      - serve
      - ./services/handloom/cli/demo_team.py
      - --app=demo
      - --only=writer
      - --health-host=127.0.0.1
      - --health-port=8084
    environment:
      NATS_URL: nats://nats:4222
      NATS_USER: handloom
      HANDLOOM_DRAIN: '25'
      HANDLOOM_LOG_FORMAT: json
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
      OTEL_METRICS_EXPORTER: none
      NATS_PASSWORD: ${NATS_PASSWORD:?handloom deploy writes it to .env}
      HANDLOOM_ANSWER_PUBLIC_KEYS: ${HANDLOOM_ANSWER_PUBLIC_KEYS:?handloom deploy writes it to .env}
      HANDLOOM_SECRETS_KEY: ${HANDLOOM_SECRETS_KEY:?handloom deploy writes it to .env}
      DEEPSEEK_API_KEY: ${DEEPSEEK_API_KEY:-}
    env_file:
      - path: agent-writer.env
        required: false
    healthcheck:
      test:
        - CMD
        - python
        - -Ic
        - c=__import__('http.client').client.HTTPConnection('127.0.0.1:8084');c.request('GET','/readyz');exit(c.getresponse().status!=200)
      interval: 10s
      start_period: 90s
    stop_grace_period: 35s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    restart: unless-stopped
  agent-mission:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: anthropic
    command:
      - serve
      - ./services/handloom/cli/demo_team.py
      - --app=demo
      - --only=mission
      - --health-host=127.0.0.1
      - --health-port=8085
    environment:
      NATS_URL: nats://nats:4222
      NATS_USER: handloom
      HANDLOOM_DRAIN: '25'
      HANDLOOM_LOG_FORMAT: json
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
      OTEL_METRICS_EXPORTER: none
      NATS_PASSWORD: ${NATS_PASSWORD:?handloom deploy writes it to .env}
      HANDLOOM_ANSWER_PUBLIC_KEYS: ${HANDLOOM_ANSWER_PUBLIC_KEYS:?handloom deploy writes it to .env}
      HANDLOOM_SECRETS_KEY: ${HANDLOOM_SECRETS_KEY:?handloom deploy writes it to .env}
      ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
    env_file:
      - path: agent-mission.env
        required: false
    healthcheck:
      test:
        - CMD
        - python
        - -Ic
        - c=__import__('http.client').client.HTTPConnection('127.0.0.1:8085');c.request('GET','/readyz');exit(c.getresponse().status!=200)
      interval: 10s
      start_period: 90s
    stop_grace_period: 35s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    restart: unless-stopped
volumes:
  nats: {}
  projector: {}
