"""The program behind `sandbox`: a line of JSON in, a line out. It imports nothing of Headrace's."""

import json
import os
import resource
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

# In Conductor, lists and maps are Java's, and scripts call their methods.
_EVALUATE = """(script, data) => {
  const hide = (on, methods) => {
    for (const name in methods) Object.defineProperty(on, name, {value: methods[name], writable: true});
    return on;
  };
  hide(Array.prototype, {
    get(index) { return this[index]; },
    size() { return this.length; },
    isEmpty() { return !this.length; },
    contains(item) { return this.includes(item); },
  });
  hide(String.prototype, {
    equals(other) { return String(this) === other; },
    equalsIgnoreCase(other) { return this.toLowerCase() === other?.toLowerCase(); },
    isEmpty() { return !this.length; },
    contains(part) { return this.includes(part); },
  });
  const map = hide({}, {
    get(key) { return Object.hasOwn(this, key) ? this[key] : null; },
    containsKey(key) { return Object.hasOwn(this, key); },
  });
  const isMap = (value) => value && typeof value === "object" && !Array.isArray(value);
  const stringify = JSON.stringify;
  globalThis.$ = JSON.parse(data, (_, value) => (isMap(value) ? Object.setPrototypeOf(value, map) : value));
  globalThis.console = {log() {}, info() {}, warn() {}, error() {}};
  globalThis.print = () => {};
  return stringify((0, eval)(script)) ?? "null";
}"""
# In brackets, a query can import no module. As text, long integers stay whole.
_QUERY = 'def modulemeta: error("there are no modules"); ({}\n) | tojson'


def main() -> None:
    seconds, memory, *sys.path[:] = sys.argv[1:]
    engines: dict[str, Any] = {}
    for name in ("quickjs", "jq"):
        with suppress(ImportError):
            engines[name] = import_module(name)
    os.environ.clear()
    # With no descriptor to be had, no file or socket can be opened, whatever an engine offers.
    for limit, most in (("NOFILE", 0), ("FSIZE", 0), ("CORE", 0), ("NPROC", 0), ("AS", int(memory))):
        resource.setrlimit(getattr(resource, f"RLIMIT_{limit}"), (most, most))
    for line in sys.stdin.buffer:
        language, script, data = json.loads(line)
        # The signal ends the process, even inside an engine's own loops.
        signal.setitimer(signal.ITIMER_PROF, int(seconds))
        try:
            if language == "jq":
                texts = engines["jq"].compile(_QUERY.format(script)).input_text(data).all()
                value = [json.loads(text) for text in texts]
            else:
                value = json.loads(engines["quickjs"].Context().eval(_EVALUATE)(script, data))
            answer = json.dumps([None, value], allow_nan=False)
        except Exception as error:
            answer = json.dumps([str(error).strip()[:2000] or type(error).__name__, None])
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(answer, flush=True)


if __name__ == "__main__":
    main()
