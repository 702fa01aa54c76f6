import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from hashlib import sha256

from tests.steps.driving import Run, approve, ending, every, flow, last, named, request, statuses, tasks

LIMIT = 2 << 20


def test_a_paused_step_stays_running_and_is_entered_again_with_the_answer(clocked):
    run = Run(clocked, flow(approve, last))
    paused = run.get()
    assert ending(paused) == ("PAUSED", None, "PAUSED")
    assert (paused.steps["approve"].status, tasks(paused, "approve")) == ("RUNNING", ["IN_PROGRESS"])
    [wait] = paused.waiting_on
    assert (wait.kind, wait.step, wait.since) == ("HOOK", "approve", clocked.now)
    assert wait.until == clocked.now + timedelta(days=7)

    assert request("POST", run.urls[0], b'{"ok": true}') == (200, b'{"result": "resumed"}')

    done = run.get()
    assert (done.steps["approve"].output, tasks(done, "approve")) == ({"ok": True}, ["COMPLETED"])
    assert statuses(done) == ["WAITING", "RUNNING", "PAUSED", "WAITING", "RUNNING", "SUCCEEDED"]
    assert done.history[3].actor == "hook"


def test_only_post_acts_and_the_page_is_the_same_for_any_token(clocked):
    run = Run(clocked, flow(approve))
    before = run.get()

    for url in run.urls:
        status, page = request("GET", url)
        assert status == 200
        assert b'<form method="post">' in page
        assert request("GET", url[:-3]) == (200, page)
        assert request("HEAD", url) == (200, b"")
        assert {request(method, url)[0] for method in ("PUT", "DELETE", "OPTIONS", "PATCH")} == {405}

    assert run.get() == before


def test_an_empty_body_or_the_confirmation_page_resumes_with_an_empty_object(clocked):
    bare, browser = Run(clocked, flow(approve)), Run(clocked, "flow")
    form = {"Accept": "text/html,*/*", "Content-Type": "application/x-www-form-urlencoded"}

    request("POST", bare.urls[0])
    status, page = request("POST", browser.urls[0], b"", **form)

    assert status == 200
    assert b"<h1>Resumed</h1>" in page
    assert bare.get().output == browser.get().output == {}


def test_the_cancel_url_ends_the_execution_and_its_repeat_changes_nothing(clocked):
    run = Run(clocked, flow(approve))
    resume, cancel = run.urls

    assert request("POST", cancel) == (200, b'{"result": "cancelled"}')

    cancelled = run.get()
    assert ending(cancelled) == ("CANCELLED", "CANCELLED_BY_HOOK", "TERMINATED")
    assert (cancelled.steps["approve"].status, tasks(cancelled, "approve")) == (None, ["CANCELED"])
    assert (request("POST", cancel)[0], request("POST", resume)[0]) == (200, 404)
    assert run.get() == cancelled

    clocked.client.executions.retry(run.id)
    assert (request("POST", cancel)[0], request("POST", resume)[0]) == (200, 404)
    assert run.status == "PAUSED"


def test_a_call_before_the_pause_is_kept_even_across_a_retry(clocked):
    answers = []

    def ask(ctx):
        if ctx.attempt == 1:
            answers.extend(request("POST", ctx.resume_url, body)[0] for body in (b'"first"', b'"second"'))
            answers.append(request("POST", ctx.cancel_url)[0])
            raise OSError
        return approve(ctx)

    done = Run(clocked, flow(ask, retry=every("0s", 2))).get()

    assert (done.output, answers) == ("first", [200, 200, 404])
    assert "PAUSED" not in statuses(done)


def test_an_early_call_that_its_step_never_needs_does_not_answer_the_next_step(clocked):
    run = Run(clocked, flow(named("eager", lambda ctx: clocked.post(ctx.resume_url)), approve))
    assert run.status == "PAUSED"


def test_of_simultaneous_resumes_and_cancels_one_wins(clocked):
    answers = []

    def twice(ctx):
        if ctx.resumed is None:
            approve(ctx)
        answers.append(ctx.resumed.json())

    run = Run(clocked, flow(twice))
    urls = run.urls * 10

    with ThreadPoolExecutor(len(urls)) as pool:
        codes = list(pool.map(lambda url: request("POST", url, b"1")[0], urls))

    outcome = (run.status, answers, codes)
    assert outcome in [("SUCCEEDED", [1], [200, 404] * 10), ("CANCELLED", [], [404, 200] * 10)]


def test_urls_last_across_retries_and_reruns_and_a_spent_one_cannot_answer_a_later_pause(clocked):
    urls = []

    def ask(ctx):
        urls.append((ctx.resume_url, ctx.cancel_url))
        if ctx.attempt == 1:
            raise OSError
        if not ctx.reruns:
            ctx.rerun(0)
        ctx.pause()

    run = Run(clocked, flow(ask, retry=every("0s", 2)))
    assert urls == [urls[0]] * 3
    clocked.post(urls[0][0])
    again = run.get()

    assert [request("POST", url)[0] for url in urls[0]] == [200, 404]
    assert (run.get(), again.status) == (again, "PAUSED")

    clocked.post(urls[3][1])
    clocked.client.executions.restart(run.id)
    clocked.settle()
    keys = {url[-32:] for pair in urls for url in pair}
    assert (len(urls), len(keys)) == (7, 6)


def test_every_wrong_url_gets_one_answer(clocked):
    run, other, expired = Run(clocked, flow(approve)), Run(clocked, "flow"), Run(clocked, "flow")
    resume, cancel = run.urls
    clocked.client.executions.cancel(expired.id)
    wrong = [
        resume[:-1],
        resume + "0",
        resume + "%0A",
        resume[:-1] + ("1" if resume.endswith("0") else "0"),
        resume.replace("/resume/", "/cancel/"),
        cancel.replace("/cancel/", "/resume/"),
        resume.replace(run.id, other.id),
        resume.replace(run.id, "0" * 32),
        f"{clocked.url}/resume/%00%FF%ED%A0%80",
        expired.urls[0],
    ]

    [(status, body)] = {request("POST", url) for url in wrong}

    assert (status, run.status, other.status) == (404, "PAUSED", "PAUSED")
    assert b"not valid" in body


def test_resume_data_arrives_byte_for_byte_up_to_its_limit(clocked):
    def digest(ctx):
        if ctx.resumed is None:
            approve(ctx)
        return sha256(ctx.resumed.body).hexdigest()

    clocked.register(flow(digest))
    for body in (b"\0", b"\xff\0\\u0000", bytes(range(256)) * (LIMIT // 256)):
        run = Run(clocked, "flow")
        clocked.post(run.urls[0], body)
        assert run.get().output == sha256(body).hexdigest()


def test_resume_data_over_the_limit_is_refused_and_does_not_spend_the_url(clocked):
    run = Run(clocked, flow(approve))

    status, answer = request("POST", run.urls[0], b"1" * (LIMIT + 1))
    assert (status, run.status) == (413, "PAUSED")
    assert b"2,097,153 bytes, over the limit of 2,097,152" in answer
    assert request("POST", run.urls[0], iter([b"1" * LIMIT, b"1"]))[0] == 413

    clocked.post(run.urls[0], 1)
    assert run.get().output == 1


def test_a_step_sees_when_it_was_resumed_and_the_headers_without_credentials(clocked):
    calls = []

    def ask(ctx):
        approve(ctx)
        calls.append(ctx.resumed)

    run = Run(clocked, flow(ask))
    clocked.advance("1d")
    url = run.urls[0]
    request("POST", url, Authorization="Bearer x", Cookie="a=b", Referer=url, Who=b"caf\xc3\xa9 \xff")
    clocked.settle()

    [call] = calls
    assert call.received_at == clocked.now
    assert call.headers["who"] == "café \\xff"
    assert not {"authorization", "cookie", "referer"} & call.headers.keys()


def test_tokens_reach_neither_the_logs_nor_the_record(clocked, capfd, caplog):
    run = Run(clocked, flow(approve))
    urls = run.urls
    for url in urls:
        request("GET", url)
        request("POST", url, b"1" * (LIMIT + 1))
        request("POST", url)
    written = f"{run.get()!r} {run.get().history} {capfd.readouterr()} {caplog.text}"

    assert "a worker connected" in written
    assert not [url for url in urls if url[-32:] in written]


def test_an_error_that_quotes_a_url_does_not_put_its_token_in_the_workers_log(clocked, capfd):
    keys = []

    def mail(ctx):
        keys.extend((ctx.resume_url[-32:], ctx.cancel_url[-32:]))
        raise OSError(f"could not send {ctx.resume_url} and {ctx.cancel_url}")

    Run(clocked, flow(mail))
    written = capfd.readouterr().err

    assert "could not send" in written
    assert [key in written for key in keys] == [False, False]


def test_a_pause_expires_after_seven_days_and_cancels(clocked):
    run = Run(clocked, flow(approve))

    run.stays("PAUSED", timedelta(days=7))

    assert ending(run.get()) == ("CANCELLED", "PAUSE_EXPIRED", "TERMINATED")
    assert tasks(run.get(), "approve") == ["CANCELED"]
    assert [request("POST", url)[0] for url in run.urls] == [404, 404]


def test_an_expiry_can_enter_the_step_again_with_new_urls(clocked):
    entries = []

    def remind(ctx):
        entries.append((ctx.expired, ctx.resumed and ctx.resumed.json()))
        ctx.log(ctx.resume_url)
        ctx.pause("1h", on_expiry="resume")

    run = Run(clocked, flow(remind))
    run.stays("PAUSED", timedelta(hours=1))
    old, new = run.urls
    assert (request("POST", old, b"1")[0], request("POST", new, b"2")[0]) == (404, 200)
    clocked.advance("1h")

    assert entries == [(False, None), (True, None), (False, 2), (True, None)]


def test_a_request_that_cannot_be_parsed_does_not_put_its_token_in_the_log(clocked, capfd, caplog):
    host, port = clocked.url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(b"POST /resume/the-secret-token x HTTP/1.1\r\n\r\n")
        assert b" 400 " in connection.recv(100)

    assert "the-secret-token" not in caplog.text + capfd.readouterr().err
