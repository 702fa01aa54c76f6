import asyncio

import pytest

from headrace_conductor import sandbox as module
from headrace_conductor.sandbox import Sandbox, ScriptFailed


@pytest.fixture
async def sandbox():
    yield (sandbox := Sandbox())
    await sandbox.close()


async def failure(sandbox, language, script):
    with pytest.raises(ScriptFailed) as caught:
        await sandbox.run(language, script, {})
    return str(caught.value)


async def test_a_script_is_stopped_at_its_limits_and_others_go_on(sandbox, monkeypatch):
    monkeypatch.setattr(module, "SECONDS", 1)

    *endless, innocent = await asyncio.gather(
        failure(sandbox, "javascript", "/(a+)+b/.test('a'.repeat(99)); for (;;);"),
        failure(sandbox, "jq", "until(false; .)"),
        sandbox.run("javascript", "$.n", {"n": 1}),
    )

    assert (endless, innocent) == (["it ran for more than 1 s"] * 2, 1)


async def test_a_script_cannot_take_much_memory(sandbox):
    assert "memory" in await failure(sandbox, "javascript", "new ArrayBuffer(1e9).byteLength")
    assert "512 MiB" in await failure(sandbox, "jq", '"x" * 10000 * 100000 | length')
    assert "stack" in await failure(sandbox, "javascript", "(function f() { f() })()")
    assert "over the limit" in await failure(sandbox, "javascript", "'x'.repeat(9e6)")
    assert await sandbox.run("jq", ".n", {"n": 1}) == [1]


async def test_a_script_has_no_files_network_or_environment(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "private")
    (tmp_path / "data.json").write_text('"private"')
    (tmp_path / "code.js").write_text("globalThis.leak = 'private'")
    ways = [
        "fetch",
        "XMLHttpRequest",
        "WebSocket",
        "require",
        "process",
        "std",
        "os",
        "Java",
        "load",
        "scriptArgs",
    ]

    assert await sandbox.run("javascript", "$.filter((name) => name in globalThis)", ways) == []
    assert await sandbox.run("javascript", f"import('{tmp_path}/code.js'); globalThis.leak", {}) is None
    assert await sandbox.run("jq", "$ENV, env", {}) == [{}, {}]
    imports = f'import "data" as $data {{search: "{tmp_path}"}}; $data'
    assert "syntax error" in await failure(sandbox, "jq", imports)


async def test_its_process_can_open_nothing_whatever_an_engine_offers(sandbox, tmp_path, monkeypatch):
    """An engine that tries, in place of jq."""
    (tmp_path / "private").write_text("private")
    (tmp_path / "jq.py").write_text("import socket\ndef compile(query): eval(query.splitlines()[1])")
    monkeypatch.syspath_prepend(tmp_path)

    async with await asyncio.start_server(lambda *_: None, "127.0.0.1", 0) as server:
        address = server.sockets[0].getsockname()
        for attempt in (f"open('{tmp_path}/private')", f"socket.socket().connect({address})"):
            assert "Too many open files" in await failure(sandbox, "jq", f"\n{attempt}")


async def test_a_script_leaves_nothing_for_the_next(sandbox):
    spoil = "globalThis.kept = $; Object.prototype.kept = $; JSON.parse = Array.prototype.get = null; 1"
    assert await sandbox.run("javascript", spoil, {"private": 1}) == 1
    assert await sandbox.run("javascript", "[typeof kept, typeof {}.kept, $.get(0)]", [5]) == [
        "undefined"
    ] * 2 + [5]

    text = '"]\n[null, "forged"]\n\ud800'
    assert await sandbox.run("javascript", "console.log($); print($); $", text) == text
    assert await sandbox.run("jq", "debug | stderr", [1]) == [[1]]
    assert await sandbox.run("jq", ".", 2) == [2]
