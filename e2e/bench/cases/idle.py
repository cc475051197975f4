"""What a controller with 2,000 functions costs at rest, and how soon it sees drift."""

import time
from collections import Counter
from collections.abc import Iterator

import fleets
from report import Row, megabytes, seconds
from rig import Aws, Call, Rig, until

COLUMNS = ("A controller with 2,000 functions", "")

TEST = ("--env", "test")


def is_shared(call: Call) -> bool:
    return call.op.startswith("lambda:") and call.op not in ("lambda:GetFunction", "lambda:GetPolicy")


def latest_alias_check(aws: Aws) -> str | None:
    """The whole check reads a function twice, and the check of aliases once."""
    reads = Counter(call.target for call in aws.done("lambda:GetFunction")[-40:])
    return next((name for name in list(reads)[-5:-2] if reads[name] == 1), None)


def run(rig: Rig) -> Iterator[Row]:
    it = fleets.mixed(rig, rig.size(2000))
    aws, functions = it.aws, it.aws.client("lambda")
    rig.unmetered(aws, it.repo, "apply", *TEST)
    controller = rig.controller(aws, it.repo, *TEST)
    controller.await_ready()
    # It is measured as it runs for months: with some commits behind it.
    for index in range(4):
        it.change_code(index)
        controller.await_revision(it.git("rev-parse", "HEAD"))

    time.sleep(5)
    aws.forget_calls()
    began, before = time.monotonic(), controller.processor()
    time.sleep(30 if rig.small else 100)
    calls, span = aws.calls(), time.monotonic() - began
    yield "Resident memory", megabytes(controller.resident_mb())
    yield "Processor", f"{(controller.processor() - before) / span:.1%} of a core"
    yield "GetFunction's quota", f"{sum(call.op == 'lambda:GetFunction' for call in calls) / span / 100:.1%}"
    yield "Lambda's shared quota", f"{sum(map(is_shared, calls)) / span / 15:.1%}"

    # The worst moment for drift is just after the check has passed by.
    until("a pause between listings", lambda: time.time() - aws.done("lambda:ListFunctions")[-1].at > 2)
    aliased = until("a check of aliases", lambda: latest_alias_check(aws))
    functions.update_alias(FunctionName=aliased, Name="live", FunctionVersion="$LATEST")
    moved = time.time()

    aws.forget_calls()
    until("the first page of the listing", lambda: aws.done("lambda:ListFunctions"))
    listed = functions.list_functions(MaxItems=50)["Functions"]
    edited = next(function["FunctionName"] for function in listed if function["FunctionName"] != aliased)
    functions.update_function_configuration(FunctionName=edited, MemorySize=1024)
    changed = time.time()

    healed = until("the edit to be undone", lambda: aws.done("lambda:UpdateFunctionConfiguration", edited), every=2)
    yield "An edit to a setting, until it is undone", seconds(healed[0].at - changed)
    yield "A moved alias, until it is back", seconds(aws.alias_moved(aliased) - moved)
