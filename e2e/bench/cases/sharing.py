"""Rollouts that share Lambda's quota: with another client, and with a rollback."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

import fleets
from report import Row, seconds
from rig import REGION, Aws, Rig, until

COLUMNS = ("200 functions", "Time", "Calls throttled")

THEIRS = "lambda:GetAccountSettings"


@contextmanager
def neighbour(aws: Aws) -> Iterator[None]:
    """Takes half of the shared quota, and makes up for each call that is throttled."""
    session, once = boto3.Session("test", "test", region_name=REGION), Config(retries={"total_max_attempts": 1})
    client, done = session.client("lambda", endpoint_url=aws.strict, config=once), threading.Event()

    def call() -> None:
        due = time.monotonic()
        while not done.wait(max(0, due - time.monotonic())):
            with suppress(ClientError):
                client.get_account_settings()
                due += 1 / 7.5

    thread = threading.Thread(target=call)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def throttled(aws: Aws) -> str:
    ours = [call for call in aws.calls() if call.op.startswith("lambda:") and call.op != THEIRS]
    return f"{sum(call.throttled for call in ours) / len(ours):.1%}"


def run(rig: Rig) -> Iterator[Row]:
    it = fleets.plain(rig, rig.size(200))
    aws, file = it.aws, it.repo / "driftless.yaml"
    text = file.read_text().replace(" }\n", ", only: [test] }\n")
    text = text.replace("environments:\n", f"environments:\n  small: {{ region: {REGION} }}\n")
    file.write_text(text + "  single: { code: functions/fn0000, only: [small] }\n")
    it.commit("Add a small environment")
    rig.unmetered(aws, it.repo, "apply")

    it.change_code(*range(it.size))
    yield "All change, alone", seconds(rig.driftless(aws, it.repo, "apply").seconds), throttled(aws)

    it.change_code(*range(it.size))
    with neighbour(aws):
        usage = rig.driftless(aws, it.repo, "apply")
    yield "All change, while another client takes half", seconds(usage.seconds), throttled(aws)

    rig.controller(aws, it.repo).await_ready()
    aws.forget_calls()
    it.change_code(*range(1, it.size))
    until("the rollout", lambda: len(aws.done("lambda:UpdateFunctionCode")) > it.size / 4)
    began = rig.driftless(aws, it.repo, "rollback", "small").began
    yield "`rollback` in another environment, while all change", seconds(aws.alias_moved("single") - began), ""
