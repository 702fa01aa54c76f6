"""One token for each role."""

SECRETS = {role: f"hush-{role}-0123456789" for role in ("deliver", "work", "read", "operate")}
TOKENS = ",".join(f"for-{role}:{role}:{secret}" for role, secret in SECRETS.items())
UNKNOWN = "hush-unknown-0123456789"


def bearer(secret):
    return {"authorization": f"Bearer {secret}"} if secret else {}
