"""The HTTP API. `app` lists its routers, and `routing` says what every route goes through."""
