"""The repositories that cases deploy, and the commits that they make."""

import random
import re
import subprocess
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import fleet
from rig import Aws, Rig

TEAM = 50
KILOBYTES = (1, 1, 1, 2, 2, 5, 10, 20, 50, 200)

MIXED = """\
project: fleet
include: [teams/*.yaml]
vars: { level: debug }
environments:
  test: { region: eu-west-1 }
  preprod: { region: eu-central-1, after: test }
  prod: { region: us-east-1, after: preprod, vars: { level: warn } }
defaults:
  runtime: python3.12
  handler: app.handler
  role: arn:aws:iam::000000000000:role/app
  environment:
    LEVEL: ${var:level}
    BROKER: ${ssm:/fleet/broker}
"""

MIXED_TEAM = """\
stacks:
  team{team}: {{ template: ../queue.yaml }}
defaults:
  tags: {{ team: team{team} }}
  environment:
    QUEUE: ${{stack:team{team}.Queue}}
functions:
"""

QUEUE = """\
Resources:
  Queue: { Type: AWS::SQS::Queue }
Outputs:
  Queue: { Value: !Ref Queue }
"""

releases = count(2)


@dataclass(frozen=True)
class Fleet:
    """A repository and the AWS that it deploys to. Each change returns when it was committed."""

    aws: Aws
    repo: Path
    size: int

    def commit(self, message: str) -> float:
        fleet.commit(self.repo, message)
        return time.time()

    def git(self, *args: str) -> str:
        return subprocess.check_output([*fleet.git(self.repo), *args], text=True).strip()

    def change_code(self, *indexes: int) -> float:
        release = next(releases)
        for index in indexes:
            fleet.write_function(self.repo, index, release)
        return self.commit("Change code")

    def change_setting(self, index: int) -> float:
        """Gives the function another memory size, for OpenTofu too."""
        key, memory = fleet.key(index), 128 + next(releases)
        for file in self.repo.glob("**/*.yaml"):
            text, found = re.subn(rf"({key}: {{ code: [^ ,]+).*", rf"\1, memory: {memory} }}", file.read_text())
            if found:
                file.write_text(text)
        (self.repo / "memory.auto.tfvars").write_text(f"memory = {{ {key} = {memory} }}\n")
        return self.commit("Change a setting")

    def revert(self) -> float:
        self.git("revert", "--no-edit", "HEAD")
        return time.time()

    def lengthen_history(self, commits: int) -> None:
        """Adds commits, an hour apart and up to now, that each rewrite a file of notes."""
        start = int(time.time()) - commits * 3600
        stream = "reset refs/heads/main\nfrom main^0\n" + "".join(
            f"commit refs/heads/main\ncommitter fleet <fleet@example.com> {start + number * 3600} +0000\n"
            f"data 4\nNote\nM 644 inline notes\ndata 8\n{number:08}\n"
            for number in range(commits)
        )
        subprocess.run([*fleet.git(self.repo), "fast-import", "--quiet"], input=stream.encode(), check=True)
        self.git("reset", "--hard")


def plain(rig: Rig, size: int) -> Fleet:
    """Functions of 50 kB in one environment, as fleet.py writes them."""
    repo = rig.scratch()
    fleet.create(repo, size)
    return Fleet(rig.aws(), repo, size)


def mixed(rig: Rig, size: int) -> Fleet:
    """Three environments, and teams that each have a file, a stack, and functions of all sizes that refer to it."""
    repo, aws, chance = rig.scratch(), rig.aws(), random.Random(size)
    fleet.init(repo)
    (repo / "teams").mkdir()
    (repo / "driftless.yaml").write_text(MIXED)
    (repo / "queue.yaml").write_text(QUEUE)
    for first in range(0, size, TEAM):
        text = MIXED_TEAM.format(team=first // TEAM)
        for index in range(first, min(first + TEAM, size)):
            fleet.write_function(repo, index, 1, chance.choice(KILOBYTES))
            text += f"  {fleet.key(index)}: {{ code: ../functions/{fleet.key(index)} }}\n"
        (repo / f"teams/{first // TEAM}.yaml").write_text(text)
    aws.client("ssm").put_parameter(Name="/fleet/broker", Value="broker.example.com", Type="String")
    made = Fleet(aws, repo, size)
    made.commit(f"Add {size} functions")
    made.git("gc", "--quiet")
    return made
