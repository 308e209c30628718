# The server on Postgres. Put CONTEXT_MODE_TOKEN and POSTGRES_PASSWORD in .env, and run
# `docker compose up`.
services:
  server:
    build: .
    restart: unless-stopped
    ports:
      - 127.0.0.1:8000:8000
    environment:
      CONTEXT_MODE_TOKEN: ${CONTEXT_MODE_TOKEN:?choose the token that callers must give}
      CONTEXT_MODE_STORE: postgresql://context_mode@postgres/context_mode
      # Outside the URL, a password needs no percent-encoding.
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
      # These are passed on only if they are set.
      OPENAI_BASE_URL:
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
      GEMINI_API_KEY:
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    # Otherwise redacted text would stay in the write-ahead log's reused files.
    command: postgres -c wal_recycle=off
    restart: unless-stopped
    environment:
      POSTGRES_USER: context_mode
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - conversations:/var/lib/postgresql/data
    healthcheck:
      # By TCP, since the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=context_mode]
      interval: 2s
      retries: 30

volumes:
  conversations:
