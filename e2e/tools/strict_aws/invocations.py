"""Lets an invocation that is under way finish when its function is updated or deleted, as Lambda does."""

import threading
from typing import Any

INIT_SECONDS = 10


def install() -> None:
    # The emulator must not be imported before its settings are made.
    from ministack.core import lambda_runtime

    kill = lambda_runtime.kill_workers

    def kill_when_done(workers: list[Any]) -> None:
        idle = []
        for worker in workers:
            if worker.in_use:
                timer = threading.Timer(INIT_SECONDS + worker.config["Timeout"], kill, [[worker]])
                timer.daemon = True
                timer.start()
            else:
                idle.append(worker)
        kill(idle)

    lambda_runtime.kill_workers = kill_when_done
    # An invocation that times out still ends at once.
    lambda_runtime.Worker.kill = lambda worker: kill([worker])
