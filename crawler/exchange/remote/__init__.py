"""The client for any exchange that speaks the protocol over HTTP."""
