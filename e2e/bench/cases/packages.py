"""Memory for large packages, and uploads of code that functions and environments share."""

import random
from collections.abc import Iterator

import fleet
import fleets
from report import Row, megabytes, seconds
from rig import Rig

COLUMNS = ("", "Time", "Peak memory", "Uploads")


def deploy(rig: Rig, name: str, it: fleets.Fleet) -> Row:
    usage = rig.driftless(it.aws, it.repo, "apply")
    uploads = sum(call.target.endswith(".zip") for call in it.aws.done("s3:Put"))
    return name, seconds(usage.seconds), megabytes(usage.peak_mb), str(uploads)


def run(rig: Rig) -> Iterator[Row]:
    shared = fleets.plain(rig, 20)
    file = shared.repo / "driftless.yaml"
    others = "  preprod: { region: eu-central-1 }\n  prod: { region: us-east-1 }\n"
    file.write_text(file.read_text().replace("environments:\n", f"environments:\n{others}"))
    for index in range(shared.size):
        (shared.repo / "functions" / fleet.key(index) / "data.txt").write_text("the same")
    shared.commit("Give all functions the same code")
    yield deploy(rig, "One tree for 20 functions in 3 environments", shared)

    large, model = fleets.plain(rig, 20), rig.directory / "model"
    model.write_bytes(random.Random(0).randbytes(rig.size(100) * 10**6))
    for index in range(large.size):
        (large.repo / "functions" / fleet.key(index) / "model.bin").hardlink_to(model)
    large.commit("Add a large file to each function")
    yield deploy(rig, "Twenty packages of 100 MB", large)
