# Written by `handloom deploy` (285580fe86a1), which does not overwrite your edits.
# The team file's script answers in place of the models, so no key is needed:
# docker compose -f compose.yaml -f compose.scripted.yaml up --build --wait
# With -f, Compose reads only the files named. Add -f compose.override.yaml if you have one.
services:
  provider:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: http
    command: [provider, ./services/handloom/cli/demo_team.py, --port=8079]
    restart: unless-stopped
  agent-researcher:
    network_mode: service:provider
    environment:
      HANDLOOM_SCRIPTED_PROVIDER: http://127.0.0.1:8079
  agent-analyst:
    network_mode: service:provider
    environment:
      HANDLOOM_SCRIPTED_PROVIDER: http://127.0.0.1:8079
  agent-writer:
    network_mode: service:provider
    environment:
      HANDLOOM_SCRIPTED_PROVIDER: http://127.0.0.1:8079
  agent-mission:
    network_mode: service:provider
    environment:
      HANDLOOM_SCRIPTED_PROVIDER: http://127.0.0.1:8079
