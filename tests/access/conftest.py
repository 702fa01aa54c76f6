import pytest
import trustme

from tests.access.tokens import TOKENS


@pytest.fixture
def engine():
    return "sqlite"


@pytest.fixture
def settings():
    return {"tokens": TOKENS}


@pytest.fixture(scope="session")
def pems(tmp_path_factory):
    """Files: an authority, a certificate and key that it issued for 127.0.0.1, and another authority."""
    folder, authority = tmp_path_factory.mktemp("pems"), trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    blobs = {
        "ca": authority.cert_pem,
        "cert": issued.cert_chain_pems[0],
        "key": issued.private_key_pem,
        "other_ca": trustme.CA().cert_pem,
    }
    for name, blob in blobs.items():
        blob.write_to_path(folder / name)
    return {name: folder / name for name in blobs}
