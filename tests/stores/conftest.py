from support.store_fixtures import (  # noqa: F401
    path,
    place,
    postgres_url,
    redis_url,
    shared_postgres,
    shared_redis,
)
