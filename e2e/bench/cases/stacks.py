"""Twenty independent stacks against one."""

from collections.abc import Iterator
from pathlib import Path

import fleet
from report import Row, seconds, times
from rig import Rig

COLUMNS = ("", "1 stack", "20 stacks", "Ratio")

PROJECT = """\
project: stacks{count}
environments:
  test: {{ region: eu-west-1 }}
stacks:
"""

TEMPLATE = """\
Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: {timeout}
"""


def create(repo: Path, count: int) -> None:
    fleet.init(repo)
    stacks = "".join(f"  queue{index}: {{ template: queue.yaml }}\n" for index in range(count))
    (repo / "driftless.yaml").write_text(PROJECT.format(count=count) + stacks)


def run(rig: Rig) -> Iterator[Row]:
    aws, repos = rig.aws(), {count: rig.directory / str(count) for count in (1, 20)}
    for count, repo in repos.items():
        create(repo, count)

    def apply(repo: Path, timeout: int | None) -> float:
        if timeout:
            (repo / "queue.yaml").write_text(TEMPLATE.format(timeout=timeout))
            fleet.commit(repo, f"Wait {timeout} s")
        return rig.driftless(aws, repo, "apply").seconds

    for label, timeout in (("First `apply`", 30), ("All change", 60), ("No change", None)):
        one, twenty = (apply(repo, timeout) for repo in repos.values())
        yield label, seconds(one), seconds(twenty), times(twenty / one)
