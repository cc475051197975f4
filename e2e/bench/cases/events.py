"""How soon a CloudTrail event shows as drift among 1,000 functions, and how quickly that is served."""

import json
import statistics
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import fleet
import fleets
from report import Row, seconds
from rig import REGION, Rig, fetch, until

COLUMNS = ("A controller with 1,000 functions", "Median", "Slowest")

EDITS = 9
REQUESTS = 21


def spread(samples: list[float]) -> tuple[str, str]:
    return seconds(statistics.median(samples)), seconds(max(samples))


def event(function: str) -> str:
    detail = {
        "eventSource": "lambda.amazonaws.com",
        "eventName": "UpdateFunctionConfiguration20150331v2",
        "eventTime": datetime.now(UTC).isoformat(),
        "awsRegion": REGION,
        "userIdentity": {"arn": "arn:aws:iam::000000000000:user/editor"},
        "requestParameters": {"functionName": function},
    }
    return json.dumps({"detail": detail})


def run(rig: Rig) -> Iterator[Row]:
    it = fleets.plain(rig, rig.size(1000))
    functions, queues = it.aws.client("lambda"), it.aws.client("sqs")
    queue = queues.create_queue(QueueName="events")["QueueUrl"]
    spec = it.repo / "driftless.yaml"
    region = f"    region: {REGION}\n"
    spec.write_text(spec.read_text().replace(region, f"{region}    drift: report\n    events: events\n"))
    it.commit("Listen to events")
    rig.unmetered(it.aws, it.repo, "apply")
    # The first periodic checks are under way, and no second listing finds an edit before its event does.
    controller = rig.controller(it.aws, it.repo, "--drift-interval", "1h")
    controller.await_ready()
    until("the first listing", lambda: "listing" in controller.environments()[0]["checks"])
    names = {function["key"]: function["name"] for function in controller.environments()[0]["functions"]}

    def until_shown(key: str) -> float:
        functions.update_function_configuration(FunctionName=names[key], MemorySize=999)
        time.sleep(2)
        began, series = time.monotonic(), f'name="{key}",project="fleet"}} 1'.encode()
        queues.send_message(QueueUrl=queue, MessageBody=event(names[key]))
        until("the drift", lambda: series in fetch(f"{controller.url}/metrics"), every=0.02)
        return time.monotonic() - began

    def answer_time(path: str) -> float:
        began = time.monotonic()
        fetch(controller.url + path)
        return time.monotonic() - began

    yield "From an event to `driftless_drift`", *spread([until_shown(fleet.key(it.size - 1 - n)) for n in range(EDITS)])
    yield "`/metrics`", *spread([answer_time("/metrics") for _ in range(REQUESTS)])
    yield "The status page", *spread([answer_time("/") for _ in range(REQUESTS)])
