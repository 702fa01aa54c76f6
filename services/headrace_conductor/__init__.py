"""The gateway: Conductor's REST API over the public gRPC API."""
