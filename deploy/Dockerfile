# Every service, in one image. From the repository's root:
#   docker build -f deploy/Dockerfile -t headrace .
# Add --build-arg EXTRAS=conductor for `headrace serve conductor`.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
ARG EXTRAS=""
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY libs libs
COPY services services
RUN python -m venv /opt/headrace
RUN /opt/headrace/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"

FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends tini && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp headrace
COPY --from=build /opt/headrace /opt/headrace
ENV PATH=/opt/headrace/bin:${PATH} PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
WORKDIR /app
USER 10001:10001
# As process 1, Python would miss a SIGTERM while it starts, and would not reap what steps leave behind.
ENTRYPOINT ["tini", "--", "headrace"]
CMD ["--help"]
