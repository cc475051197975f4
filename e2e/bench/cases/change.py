"""One change, until its alias moves, as the fleet and the history grow."""

import time
from collections.abc import Callable, Iterator
from statistics import median

import fleets
from fleet import key
from fleets import Fleet
from report import Row, megabytes, seconds, times
from rig import Controller, Rig

COLUMNS = ("", "200 plain", "200 mixed", "200 mixed, 50,000 commits", "2,000 mixed", "2,000 to 200")

RUNS = 3
TEST = ("--env", "test")


def row(name: str, values: list[float], word: Callable[[float], str] = seconds) -> Row:
    return name, *map(word, values), times(values[3] / values[1])


def by_command(rig: Rig, it: Fleet, index: int) -> dict[str, float]:
    def apply() -> float:
        began = rig.apply_changes(it.aws, it.repo, *TEST)
        return it.aws.aliases_written() - began

    it.change_code(index)
    code = apply()
    it.revert()
    revert = apply()
    it.change_setting(index)
    setting = apply()
    began = rig.driftless(it.aws, it.repo, "rollback", "test").began
    rollback = it.aws.aliases_written() - began
    it.revert()
    rig.driftless(it.aws, it.repo, "unpin", "test")
    return {"`apply`, code": code, "`apply`, a setting": setting, "`apply`, a revert": revert, "`rollback`": rollback}


def by_controller(controller: Controller, it: Fleet, index: int) -> dict[str, float]:
    def deploy(change: Callable[[int], float]) -> float:
        it.aws.forget_calls()
        committed = change(index)
        moved = it.aws.alias_moved(key(index))
        controller.await_revision(it.git("rev-parse", "HEAD"))
        time.sleep(1)
        return moved - committed

    return {"`run`, code": deploy(it.change_code), "`run`, a setting": deploy(it.change_setting)}


def medians(samples: list[list[dict[str, float]]]) -> Iterator[Row]:
    """`samples` has the runs of each fleet."""
    for name in samples[0][0]:
        yield row(name, [median(run[name] for run in runs) for runs in samples])


def run(rig: Rig) -> Iterator[Row]:
    few, many = rig.size(200), rig.size(2000)
    every = [fleets.plain(rig, few), fleets.mixed(rig, few), fleets.mixed(rig, few), fleets.mixed(rig, many)]
    every[2].lengthen_history(rig.size(50_000))

    validations = [[rig.driftless(it.aws, it.repo, "validate") for _ in range(RUNS)] for it in every]
    yield row("`validate`", [median(usage.seconds for usage in runs) for runs in validations])
    first = [rig.unmetered(it.aws, it.repo, "apply", *TEST) for it in every]
    yield row("First `apply`, processor time", [usage.processor for usage in first])
    yield row("First `apply`, peak memory", [usage.peak_mb for usage in first], megabytes)

    yield from medians([[by_command(rig, it, index) for index in range(RUNS)] for it in every])

    samples = []
    for it in every:
        controller = rig.controller(it.aws, it.repo, *TEST)
        controller.await_ready()
        samples.append([by_controller(controller, it, RUNS + index) for index in range(RUNS)])
        controller.stop()
    yield from medians(samples)
