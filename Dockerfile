# The context-mode server. docs/stores.md shows how to run it with Postgres.
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/context-mode \
    && /opt/context-mode/bin/pip install --no-cache-dir ".[server,postgres,redis]"

FROM python:3.13-slim
COPY --from=build /opt/context-mode /opt/context-mode
RUN useradd --create-home --uid 10001 context-mode \
    && install -d -o context-mode -m 700 /data
USER 10001
# With no other store, conversations go to SQLite in /data.
ENV PATH=/opt/context-mode/bin:$PATH XDG_DATA_HOME=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
# On this address, the server starts only if CONTEXT_MODE_TOKEN is set.
ENTRYPOINT ["context-mode"]
CMD ["serve", "--host", "0.0.0.0"]
