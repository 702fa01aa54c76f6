"""Each kind of fault. A function strikes, waits, and returns once its target is whole again."""

import random
import signal
import time


def kill(installation, target, seconds):
    _running(installation, target).kill()
    time.sleep(seconds / 2)
    installation.keep_starting(target)


def restart(installation, target, seconds):
    if code := _running(installation, target).terminate():
        raise RuntimeError(f"{target} exited with {code} after SIGTERM")
    installation.keep_starting(target)


def _running(installation, target):
    """Starting it again must not hide that it had died."""
    process = installation.parts[target]
    if (code := process.popen.poll()) is not None:
        raise RuntimeError(f"{target} had exited with {code}, and nothing had told it to")
    return process


def freeze(installation, target, seconds):
    installation.parts[target].freeze()
    time.sleep(seconds)
    installation.parts[target].thaw()


def crash(installation, target, seconds):
    """PostgreSQL's immediate stop, or a kill for NATS."""
    installation.parts[target].stop()
    time.sleep(seconds / 2)
    installation.parts[target].start()


def shut_down(installation, target, seconds):
    """PostgreSQL's fast stop, which rolls back what is open and makes a checkpoint."""
    server = installation.parts[target]
    server.process.send_signal(signal.SIGINT)
    server.process.wait()
    server.start()


def _on_link(strike):
    def fault(installation, target, seconds):
        for proxy in installation.links[target]:
            strike(proxy)
        time.sleep(seconds)
        for proxy in installation.links[target]:
            proxy.trap = None
            proxy.restore()

    return fault


def _lose_answers(proxy):
    """Some statements are carried out, commits among them, and their sender hears only a reset."""
    proxy.trap = lambda chunk: "answer" if random.random() < 0.1 else None


KINDS = {
    "kill": kill,
    "restart": restart,
    "freeze": freeze,
    "crash": crash,
    "shut down": shut_down,
    "cut": _on_link(lambda proxy: proxy.cut()),
    "black-hole": _on_link(lambda proxy: proxy.black_hole()),
    "strand": _on_link(lambda proxy: proxy.strand()),
    "slow": _on_link(lambda proxy: proxy.slow(0.15)),
    "lose answers": _on_link(_lose_answers),
}
