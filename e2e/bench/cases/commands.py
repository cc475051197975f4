"""Every other command, and the controller's pages, at 20 and 2,000 functions."""

import time
from collections.abc import Iterator
from statistics import median

import fleets
from report import Row, megabytes, seconds
from rig import Rig, fetch

COLUMNS = ("", "20 functions", "2,000 functions", "Peak memory at 2,000")

COMMANDS = (
    "validate",
    "graph",
    "artifacts",
    "schema",
    "completions bash",
    "iam-policy --env test",
    "env fn0000 --env test",
    "invoke fn0000 --env test",
    "logs fn0000 --env test",
    "history test",
    "status --env test",
    "pause test",
    "resume test",
    "pin test HEAD",
    "unpin test",
    "approve test HEAD --destructive",
    "retry test",
    "promote test HEAD --reason timing",
    "plan --env test",
)
PAGES = ("/metrics", "/api/v1/status", "/")


def time_fetch(url: str) -> float:
    began = time.monotonic()
    fetch(url)
    return time.monotonic() - began


def run(rig: Rig) -> Iterator[Row]:
    both = [fleets.mixed(rig, 20), fleets.mixed(rig, rig.size(2000))]
    for it in both:
        rig.unmetered(it.aws, it.repo, "apply", "--env", "test")

    def row(command: str) -> Row:
        few, many = (rig.driftless(it.aws, it.repo, *command.split()) for it in both)
        return f"`{command}`", seconds(few.seconds), seconds(many.seconds), megabytes(many.peak_mb)

    yield from map(row, COMMANDS)

    controllers = [rig.controller(it.aws, it.repo, "--env", "test") for it in both]
    for controller in controllers:
        controller.await_ready()
    for page in PAGES:
        took = (median(time_fetch(controller.url + page) for _ in range(5)) for controller in controllers)
        yield f"`GET {page}`", *map(seconds, took), ""
    for controller in controllers:
        controller.stop()

    yield row("destroy test --yes")
