"""driftless and OpenTofu in turn, on the same commits to 200 functions."""

import shutil
import subprocess
from collections.abc import Iterator

import chart
import fleet
import fleets
from report import Row, megabytes, seconds, times
from rig import REGION, ROOT, Rig, Usage

COLUMNS = ("200 functions", "OpenTofu", "driftless", "Ratio")

PREFIX = ROOT / "target/opentofu"
PACKAGES = ("opentofu=1.11", "terraform-provider-aws=6.46")
FEW_CHANGES, MANY_CHANGES = "-parallelism=10", "-parallelism=50"


def install() -> None:
    if (PREFIX / "bin/tofu").exists():
        return
    if not shutil.which("micromamba"):
        raise FileNotFoundError("install micromamba first: it fetches OpenTofu from conda-forge")
    subprocess.run(["micromamba", "create", "-qy", "-p", PREFIX, "-c", "conda-forge", *PACKAGES], check=True)


class OpenTofu:
    """It has an AWS of its own, so that neither tool draws on the other's quotas."""

    def __init__(self, rig: Rig, deployed: fleets.Fleet) -> None:
        install()
        self.rig, self.repo, self.aws = rig, deployed.repo, rig.aws()
        self.aws.client("s3").create_bucket(
            Bucket="fleet-code", CreateBucketConfiguration={"LocationConstraint": REGION}
        )
        self.run("init", f"-plugin-dir={PREFIX / 'plugins'}")

    def run(self, *args: str) -> Usage:
        self.aws.forget_calls()
        return self.rig.measure([PREFIX / "bin/tofu", *args], self.repo, self.rig.environment(self.aws.strict))

    def apply(self, *args: str) -> Usage:
        fleet.zip_functions(self.repo)
        return self.run("apply", "-auto-approve", *args)


def run(rig: Rig) -> Iterator[Row]:
    ours = fleets.plain(rig, rig.size(200))
    theirs = OpenTofu(rig, ours)
    tasks: list[tuple[str, float, float]] = []

    def apply(*flags: str) -> tuple[Usage, Usage]:
        return theirs.apply(*flags), rig.driftless(ours.aws, ours.repo, "apply")

    def row(name: str, tofu: float, driftless: float) -> Row:
        tasks.append((name, tofu, driftless))
        return name, seconds(tofu), seconds(driftless), times(tofu / driftless)

    def until_exit(name: str, tofu: Usage, driftless: Usage) -> Row:
        return row(name, tofu.seconds, driftless.seconds)

    def until_live(name: str, tofu: Usage, driftless: Usage) -> Row:
        return row(name, theirs.aws.aliases_written() - tofu.began, ours.aws.aliases_written() - driftless.began)

    yield until_exit("First deploy", *(first := apply(MANY_CHANGES)))
    yield until_exit("No change: the whole drift check", *apply(FEW_CHANGES))
    ours.change_code(0)
    yield until_live("One change of code", *(one := apply(FEW_CHANGES)))
    ours.revert()
    yield until_live("A revert", *apply(FEW_CHANGES))
    ours.change_setting(1)
    yield until_live("One change of a setting", *apply(FEW_CHANGES))
    ours.change_code(2)
    yield until_live("One change, with -refresh=false", *apply(FEW_CHANGES, "-refresh=false"))
    ours.change_code(*range(ours.size))
    yield until_exit("All change", *(every := apply(MANY_CHANGES)))

    rig.charts["performance.svg"] = chart.comparison(
        f"Deploying to {ours.size} Lambda functions",
        "On emulated AWS with Lambda's quotas. Single changes are timed until the alias moves.",
        sorted(tasks, key=lambda task: task[2]),
    )
    yield row("Processor time for one change", one[0].processor, one[1].processor)
    tofu, driftless = (max(usage.peak_mb for usage in usages) for usages in zip(first, one, every, strict=True))
    yield "Peak memory", megabytes(tofu), megabytes(driftless), times(tofu / driftless)
