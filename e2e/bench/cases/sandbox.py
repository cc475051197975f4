"""From saving a file to the sandbox's alias moving, under `apply --watch`."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import fleet
from report import Row, seconds
from rig import BINARY, Rig, stop, until

COLUMNS = ("Functions", "Saves", "Median", "Slowest")


def run(rig: Rig) -> Iterator[Row]:
    for count in (3, rig.size(100)):
        aws, repo, log = rig.aws(), rig.scratch(), rig.scratch() / "log"
        fleet.create(repo, count)
        project = repo / "driftless.yaml"
        project.write_text(project.read_text().replace("  test:\n", "  test:\n    sandbox: true\n", 1))
        command = ["apply", "--env", "test", "--as", "alice"]
        rig.unmetered(aws, repo, *command)
        with log.open("wb") as errors:
            env = rig.environment(aws.strict)
            watcher = rig.spawn(
                [BINARY, *command, "--watch"], cwd=repo, env=env, stdout=subprocess.DEVNULL, stderr=errors
            )

        took: list[float] = []
        for release in range(2, 5 if rig.small else 12):
            wait_until_idle(log, len(took))
            aws.forget_calls()
            saved = time.time()
            fleet.write_function(repo, 0, release)
            took.append(aws.alias_moved() - saved)
        stop(watcher)
        yield str(count), str(len(took)), seconds(statistics.median(took)), seconds(max(took))


def wait_until_idle(log: Path, saves: int) -> None:
    until("the watch to begin", lambda: "Every save" in log.read_text())
    until("the last save to be done", lambda: log.read_text().count("after the save") >= saves)
