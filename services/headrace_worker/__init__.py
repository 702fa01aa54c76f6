"""The worker: runs steps, and reports what happened."""
