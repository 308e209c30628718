"""The HTTP server: a proxy, the /chat API and the dashboard. Its modules need the "server" extra; this one does not."""
