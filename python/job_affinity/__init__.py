"""Binds each worker of a job to the cores beside its GPUs.

`options` is a list of job-affinity's keys, such as "threads=first,mem=prefer".
"""

from __future__ import annotations

import os

from . import _native
from ._native import Error, Gpu, Placement, Task, bind, bind_to_gpu, plan

__all__ = ["Error", "Gpu", "Placement", "Task", "Workers", "bind", "bind_to_gpu", "plan"]

_IMPORTER = os.getpid()


class Workers:
    """The initializer of a pool of `size` processes, which gives each a share of its own.

        ProcessPoolExecutor(8, initializer=job_affinity.Workers(8))

    A worker that replaces another gets that one's share. In a worker, `Workers.task` is its share.
    """

    task: Task | None = None

    def __init__(self, size: int, options: str = "") -> None:
        # These take longer to import than a bind does.
        import tempfile
        import weakref

        # A pool would start workers for ever if each failed.
        _native.check_workers(size, options)
        self._size, self._options = size, options
        descriptor, self._seats = tempfile.mkstemp(prefix="job-affinity-seats-")
        os.close(descriptor)
        weakref.finalize(self, _remove, self._seats, os.getpid())

    def __call__(self) -> None:
        """Takes the first free seat, which the kernel frees when this process ends."""
        import fcntl
        import time

        seats, deadline = os.open(self._seats, os.O_WRONLY), time.monotonic() + 10
        while time.monotonic() < deadline:
            for rank in range(self._size):
                try:
                    fcntl.lockf(seats, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, rank)
                except (BlockingIOError, PermissionError):
                    continue
                Workers.task = _native.bind_worker(rank, self._size, self._options, os.getpid() != _IMPORTER)
                return
            # The worker that this one replaces may not be gone yet.
            time.sleep(0.01)
        raise Error(f"all {self._size} shares are taken; give Workers the size of the pool")


def _remove(file: str, owner: int) -> None:
    """A forked worker has the finalizer too."""
    if os.getpid() == owner:
        os.unlink(file)
