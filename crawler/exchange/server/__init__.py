"""The embedded exchange over HTTP. docs/exchange.md lists its routes and limits."""
