"""The console: web pages over the public gRPC API."""
