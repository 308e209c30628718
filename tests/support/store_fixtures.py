"""Fixtures for the places of stores that processes can share."""

import uuid

import pytest
from support.postgres_server import PostgresServer
from support.redis_server import RedisServer

from context_mode import open_store

# The fixture that gives the place of each kind of store.
PLACES = {"sqlite": "path", "postgres": "postgres_url", "redis": "redis_url"}


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_url(shared_redis):
    """A part of the shared server that no other test uses."""
    return f"{shared_redis.url}?prefix={uuid.uuid4().hex}:"


@pytest.fixture(scope="session")
def shared_postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres_url(shared_postgres):
    """A schema of the shared server that no other test uses."""
    url = f"{shared_postgres.url}?schema={uuid.uuid4().hex}"
    yield url
    open_store(url).close()  # or the server would run out of connections


@pytest.fixture(params=PLACES)
def place(request):
    """Where a store is that processes can share."""
    return str(request.getfixturevalue(PLACES[request.param]))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"
