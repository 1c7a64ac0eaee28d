"""People watching cameras: plain HTTP clients that ask for what the web page asks for."""

import contextlib
import http.client
import multiprocessing
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

# Each is asked for again this many seconds after its reply ends.
ROUTES = {"/api/v1/live?source={source}": 1.0, "/api/v1/sources/{source}": 2.0}


def _fetch(address: str, path: str, pause: float, received: Any, failures: Any) -> None:
    while True:
        try:
            with contextlib.closing(http.client.HTTPConnection(address, timeout=30)) as connection:
                connection.request("GET", path)
                reply = connection.getresponse()
                if reply.status != 200:
                    raise http.client.HTTPException(reply.status)
                while data := reply.read1(1 << 16):
                    with received.get_lock():
                        received.value += len(data)
        except ConnectionRefusedError:
            return
        except (OSError, http.client.HTTPException):
            with failures.get_lock():
                failures.value += 1
        time.sleep(pause)


def _watch(address: str, sources: Sequence[str], received: dict[str, Any], failures: Any) -> None:
    for source in sources:
        for route, pause in ROUTES.items():
            path = route.format(source=quote(source))
            arguments = (address, path, pause, received[route], failures)
            threading.Thread(target=_fetch, args=arguments).start()


@contextlib.contextmanager
def viewers(address: str, sources: Sequence[str]) -> Iterator[dict[str, float]]:
    """One for each source, in another process. Yields figures that are filled in at the end."""
    # The caller has threads, so a fork would not be safe.
    context = multiprocessing.get_context("spawn")
    received = {route: context.Value("q") for route in ROUTES}
    failures = context.Value("q")
    process = context.Process(target=_watch, args=(address, sources, received, failures))
    process.start()
    figures: dict[str, float] = {}
    try:
        yield figures
    finally:
        process.kill()
        process.join()
    # The process may have died holding a lock.
    for route, count in received.items():
        figures[f"viewers: MB from {route.partition('?')[0]}"] = count.get_obj().value / 1e6
    figures["viewers: failed requests"] = failures.get_obj().value
