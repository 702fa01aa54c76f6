"""What a program imports is most of the time that a short one takes."""

import subprocess
import sys

import headrace


def test_the_command_line_starts_without_the_engine_or_the_sdks_heavy_parts():
    program = "import sys, headrace_cli.main; print(*sys.modules)"

    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)

    heavy = {"grpc", "google.protobuf", "sqlalchemy", "asyncio", "headrace.workflow", "headrace.context"}
    assert not heavy & set(loaded.stdout.split())


def test_each_public_name_is_found_when_it_is_first_used():
    assert [getattr(headrace, name).__name__ for name in headrace.__all__] == headrace.__all__
    assert not hasattr(headrace, "Outputs")
