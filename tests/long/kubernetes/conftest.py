import os

import pytest

from tests.long.kubernetes.control_plane import ControlPlane
from tests.long.kubernetes.images import build
from tests.packaging.installing import ROOT, call

TOOLS = ROOT / ".tools/kubernetes"
PACKAGES = [
    "docker-compose=5",
    "etcd",
    "kubernetes-client=1.34",
    "kubernetes-helm=4",
    "kubernetes-server=1.34",
    "tini",
]


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.timeout(900))


@pytest.fixture(scope="session", autouse=True)
def tools():
    installed, wanted = TOOLS / ".installed", " ".join(PACKAGES)
    if not (installed.exists() and installed.read_text() == wanted):
        channel = ["--override-channels", "--channel", "conda-forge"]
        call("micromamba", "create", "--yes", "--prefix", TOOLS, *channel, *PACKAGES, cwd=ROOT)
        installed.write_text(wanted)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(TOOLS / "bin"), prepend=os.pathsep)
        # So that no tool reads the configuration of a cluster that is not the test's own.
        patch.setenv("KUBECONFIG", os.devnull)
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture(scope="session")
def control_plane(tools, tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture(scope="session")
def image(tools, tmp_path_factory):
    """Of the services, with the example worker's files on top."""
    base = build(ROOT / "deploy/Dockerfile", ROOT, tmp_path_factory.mktemp("image"), EXTRAS="conductor")
    return build(ROOT / "deploy/worker/Dockerfile", ROOT / "deploy/worker", base.root, on=base)
