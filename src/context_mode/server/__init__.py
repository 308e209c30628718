"""The HTTP server: a proxy, the /chat API and the dashboard.

All of its modules but `config`, `upstreams` and `tokens` need the "server" extra.
Start reading at `app`.
"""
