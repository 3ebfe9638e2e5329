# Build from the repository's root: docker build -f deploy/Dockerfile -t millsight .
FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv
WORKDIR /src
COPY pyproject.toml uv.lock README.md LICENSE ./
ENV UV_PROJECT_ENVIRONMENT=/opt/millsight UV_LINK_MODE=copy UV_COMPILE_BYTECODE=1
RUN uv sync --locked --no-default-groups --no-install-project
COPY services services
COPY shared shared
RUN uv sync --locked --no-default-groups --no-editable

FROM python:3.11-slim-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home millsight \
    && install -d -o millsight /data
COPY --from=build /opt/millsight /opt/millsight
ENV PATH=/opt/millsight/bin:$PATH NUMBA_CACHE_DIR=/home/millsight/kernels
USER 10001
WORKDIR /data
# The demo passes through every stage, which compiles their kernels. They are for this machine's
# processor: on another kind, a container compiles them again before it reports ready.
RUN millsight demo --once
ENV MILLSIGHT_DATA_DIR=/data MILLSIGHT_LOG_FORMAT=json
EXPOSE 8000
HEALTHCHECK --interval=15s --start-period=120s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
ENTRYPOINT ["millsight"]
CMD ["--help"]
