"""Interrupt an operation at each of its steps on disk. Usage: OPERATION HOW.

For step N it copies ./start to ./after/N and runs the operation there in a child process,
which is killed at that step, or finds the disk full from then on.
"""

import errno
import itertools
import os
import shutil
import signal
import sys

import benchhouse.ingest.pipeline.local
import benchhouse.warehouse.store.compaction
from benchhouse import Warehouse, WarehouseError

INTERRUPTED = 7


def interrupt_at(step, how):
    steps = itertools.count()

    def before_step(frees_space=False):
        if next(steps) < step:
            return
        if how == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if not frees_space:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def audit(event, arguments):
        # Opening a pipe to git, by its number, creates no file.
        creates = (
            event == "open" and not isinstance(arguments[0], int) and arguments[2] & os.O_CREAT
        )
        if creates or event in ("os.rename", "os.remove"):
            before_step(frees_space=event == "os.remove")

    os.fsync = lambda descriptor: before_step()
    sys.addaudithook(audit)


def main(operation, how):
    sys.dont_write_bytecode = True
    Warehouse("warm-up").ingest("in")
    benchhouse.ingest.pipeline.local.SHARE_BYTES = 40_000  # two batches
    for step in itertools.count():
        target = Warehouse(shutil.copytree("start", f"after/{step:03}"))
        if (child := os.fork()) == 0:
            interrupt_at(step, how)
            try:
                target.ingest("in") if operation == "ingest" else target.compact()
            except WarehouseError as error:
                os._exit(INTERRUPTED if "No space left" in str(error) else 1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status not in (INTERRUPTED, -signal.SIGKILL):
            sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
