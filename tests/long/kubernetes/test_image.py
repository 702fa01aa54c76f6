from tests.long.kubernetes.images import build
from tests.packaging.installing import ROOT

CONDUCTOR = "import jq, jsonpath, quickjs"


def test_the_plain_image_runs_as_no_root_and_leaves_out_the_source_the_extra_and_the_test_tools(tmp_path):
    (root := tmp_path / "root").mkdir()
    image = build(ROOT / "deploy/Dockerfile", ROOT, root)

    assert image.user == "10001:10001"
    assert "serve" in image.run(*image.entrypoint, *image.command).stdout
    assert sorted(path.name for path in root.iterdir()) == ["app", "opt"]
    assert image.run("python", "-c", "import headrace; print(headrace.__file__)").stdout.startswith(str(root))
    for missing in (CONDUCTOR, "import pytest"):
        assert "ModuleNotFoundError" in image.run("python", "-c", missing).stderr
    print(f"installed: {sum(stat.st_size for stat in image.files().values()) / 2**20:.0f} MiB")


def test_the_extra_is_a_choice_and_a_workers_image_gives_up_root_again(image):
    assert image.run("python", "-c", CONDUCTOR).returncode == 0
    assert image.user == "10001:10001"
