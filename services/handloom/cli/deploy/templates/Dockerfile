# Any service of this project. Build it from the project's top folder.
ARG BUILDER=python:@PYTHON@
ARG BASE=python:@PYTHON@-slim

# This stage has git and compilers, which the image does without.
FROM ${BUILDER} AS build
# What the service needs of: openai, anthropic, gemini, mcp, a2a, http.
ARG EXTRAS=""
# Handloom's wheel, checkout or git URL.
ARG HANDLOOM=@SOURCE@
ENV PIP_PYTHON=/venv/bin/python PIP_NO_CACHE_DIR=1
WORKDIR /project
@COPY@RUN mkdir /data /selected && python -m venv --without-pip /venv \
    && python -m pip install "handloom[${EXTRAS}] @ ${HANDLOOM}"
@PROJECT@
FROM ${BASE}
COPY --from=build /venv /venv
COPY --from=build --chown=10001:10001 /data /data
WORKDIR /project
COPY --from=build --chown=10001:10001 /selected .
ENV PATH=/venv/bin:$PATH HOME=/tmp HANDLOOM_DATA=/data PYTHONUNBUFFERED=1
USER 10001:10001
ENTRYPOINT ["handloom"]
