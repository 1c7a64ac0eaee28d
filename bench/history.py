"""Times the history's answers on a large database, and counts what a flood of events loses.

`ask` fills a database with made-up events of 20 cameras over 100 days, and times requests for them.
`flood` plays a clip as several cameras, each with 64 zones and 64 lines across its middle.
"""

import argparse
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from daemon import Daemon

START = 1_767_225_600_000_000  # 2026-01-01 in UTC, in microseconds.
SPAN = 100 * 86_400_000_000
MONTH = "since=2026-02-01&until=2026-03-03"
REQUESTS = (
    "history",
    "history?until=2026-01-20",
    "history?source=camera7&rule=gate&kind=cross&until=2026-02-10",
    "history?kind=crowd",
    "history?attribute=plate777",
    f"counts?by=hour&source=camera7&{MONTH}",
    f"counts?by=hour&{MONTH}",
    "counts?by=day",
)
FILL = """
PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000; BEGIN;
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 39)
INSERT INTO subjects SELECT i, 'camera' || (i / 2), iif(i % 2, 'gate', 'till'), 'person', 'UTC'
  FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {events})
INSERT INTO events SELECT i, 0, i, {start} + i * {step}, i % 40, i % 2 * 3 + i / 40 % 2,
  {start} + i * {step}, printf('{{"type":"event","id":"%0280d"}}', i), NULL FROM n;
INSERT INTO attributes SELECT number, 'plate' || (number / 10 % 5000), subject, kind, time
  FROM events WHERE number % 10 = 1;
INSERT INTO counts SELECT 60000000, subject, time / 60000000 * 60000000 AS start, sum(kind = 0),
  sum(kind = 1), 0, sum(kind = 3), sum(kind = 4) FROM events GROUP BY subject, start;
INSERT INTO counts SELECT 900000000, subject, start / 900000000 * 900000000 AS quarter,
  sum(entered), sum(exited), 0, sum(crossed_in), sum(crossed_out)
  FROM counts GROUP BY subject, quarter;
COMMIT;
"""


def ask(daemon: Daemon, arguments: argparse.Namespace) -> None:
    daemon.write_config({"history": {"max_mb": 1_000_000}})
    daemon.start().get("/api/v1/history")
    daemon.stop()
    file = daemon.state_folder / "history/history.db"
    with closing(sqlite3.connect(file)) as database:
        events = arguments.events
        database.executescript(FILL.format(events=events, start=START, step=SPAN // events))
    print(f"{events:,} events in {file.stat().st_size / 1e6:,.0f} MB")
    daemon.start()
    for request in REQUESTS:
        seconds = []
        for _ in range(5):
            began = time.perf_counter()
            reply = daemon.get(f"/api/v1/{request}")
            seconds.append(time.perf_counter() - began)
        rows = len(reply.json()["counts" if request.startswith("counts") else "events"])
        print(f"{1000 * statistics.median(seconds):7.1f} ms {rows:6} rows  {request}")
    print(f"peak memory {daemon.usage()['peak memory'] / 1e6:.0f} MB")


def flood(daemon: Daemon, arguments: argparse.Namespace) -> None:
    places = [0.42 + step / 400 for step in range(64)]
    lines = [{"name": f"line{x}", "from": [x, 0], "to": [x, 1]} for x in places]
    zones = [{"name": f"zone{x}", "points": [[x, 0], [1, 0], [1, 1], [x, 1]]} for x in places]
    camera = {"url": arguments.clip.absolute(), "loop": True, "lines": lines, "zones": zones}
    camera["fps"] = arguments.fps
    cameras = [camera | {"name": f"camera{index}"} for index in range(arguments.cameras)]
    daemon.write_config({"sources": cameras, "sinks": []})
    daemon.start()
    time.sleep(arguments.seconds)
    lines_of_text = daemon.get("/metrics").text.splitlines()
    for name in (
        "history_stored",
        "history_dropped",
        "source_frames_analysed",
        "source_frames_dropped",
    ):
        total = sum(
            float(line.split()[-1])
            for line in lines_of_text
            if line.startswith(f"saccade_{name}_total")
        )
        print(f"{name}: {total:.0f}, {total / arguments.seconds:.0f} a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--saccade", default="build/saccade")
    parser.add_argument("--model", type=Path, required=True, help="an ONNX detector")
    commands = parser.add_subparsers(required=True)
    asking = commands.add_parser("ask")
    asking.add_argument("--events", type=int, default=10_000_000)
    asking.set_defaults(run=ask)
    flooding = commands.add_parser("flood")
    flooding.add_argument("clip", type=Path)
    flooding.add_argument("--cameras", type=int, default=16)
    flooding.add_argument("--fps", type=float, default=8, help="few enough for the model")
    flooding.add_argument("--seconds", type=float, default=30)
    flooding.set_defaults(run=flood)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        base = {"model": {"path": arguments.model.absolute()}}
        daemon = Daemon([arguments.saccade, "run"], Path(folder), {}, base)
        try:
            arguments.run(daemon, arguments)
        finally:
            daemon.kill()


if __name__ == "__main__":
    main()
