# Written by `handloom deploy` (6c69af747750), which does not overwrite your edits.
# Any service of this project. Build it from the project's top folder.
ARG BUILDER=python:3.11
ARG BASE=python:3.11-slim

# This stage has git and compilers, which the image does without.
FROM ${BUILDER} AS build
# What the service needs of: openai, anthropic, gemini, mcp, a2a, http.
ARG EXTRAS=""
# Handloom's wheel, checkout or git URL.
ARG HANDLOOM="file:///project"
ENV PIP_PYTHON=/venv/bin/python PIP_NO_CACHE_DIR=1
WORKDIR /project
COPY [".", "."]
RUN mkdir /data /selected && python -m venv --without-pip /venv \
    && python -m pip install "handloom[${EXTRAS}] @ ${HANDLOOM}"
COPY . .
RUN /venv/bin/python -Im handloom.cli.deploy.building select ./deploy /selected
RUN /venv/bin/python -Im handloom.cli.deploy.building require \
    && python -m pip install -r requirements.txt && python -m pip check \
    && /venv/bin/python -Im handloom.cli.deploy.building verify ./deploy /selected

FROM ${BASE}
COPY --from=build /venv /venv
COPY --from=build --chown=10001:10001 /data /data
WORKDIR /project
COPY --from=build --chown=10001:10001 /selected .
ENV PATH=/venv/bin:$PATH HOME=/tmp HANDLOOM_DATA=/data PYTHONUNBUFFERED=1
USER 10001:10001
ENTRYPOINT ["handloom"]
