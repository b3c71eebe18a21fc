"""coll as a back end of torch.distributed. Importing this package registers it under the name "coll"."""

import atexit
import os
import sys
import tempfile
from datetime import timedelta
from typing import Any, Literal, NoReturn

import torch.distributed as dist

from ._native import ArgumentError, Error, Job, MismatchError, TimeoutError

__all__ = ["ArgumentError", "Error", "MismatchError", "TimeoutError", "init_process_group"]

_job: Job | None = None
_aborts_on_timeout = True


def init_process_group(
    *, timeout: timedelta | None = None, on_timeout: Literal["abort", "raise"] = "abort", **options: Any
) -> None:
    """Starts MPI unless someone else has, and makes all its ranks the default group, on the back end "coll".

    A wait that outlasts `timeout` names the missing ranks, and ends the job or raises `TimeoutError`, as `on_timeout`
    says for all groups. The other `options` are those of `torch.distributed.init_process_group`.
    """
    global _aborts_on_timeout
    if on_timeout not in ("abort", "raise"):
        raise ValueError(f"on_timeout is {on_timeout!r}; the valid values are 'abort' and 'raise'")
    if dist.is_initialized():
        raise ValueError("the default process group has been initialized already")
    if timeout is not None and not isinstance(timeout, timedelta):
        raise TypeError(f"timeout is {timeout!r}, but must be a datetime.timedelta")
    _aborts_on_timeout = on_timeout == "abort"
    job = _join_job(dist.default_pg_timeout if timeout is None else timeout)
    # DistributedDataParallel then asks the back end for its buckets, and gets shared buffers.
    os.environ.setdefault("DDP_DISABLE_COMM_MEM", "0")
    if options.get("store") is None and options.get("init_method") is None:
        options["store"] = _make_store(job)
    dist.init_process_group(**{"backend": "coll", "rank": job.rank, "world_size": job.size, **options}, timeout=timeout)


def _seconds(timeout: timedelta) -> float | None:
    """None leaves it to COLL_TIMEOUT, which PyTorch's default would otherwise always override."""
    return None if timeout == dist.default_pg_timeout and os.environ.get("COLL_TIMEOUT") else timeout.total_seconds()


def _join_job(timeout: timedelta) -> Job:
    global _job
    if _job is None:
        # Without mpirun, Open MPI 4 would start a daemon.
        os.environ.setdefault("OMPI_MCA_ess_singleton_isolated", "1")
        _job = Job(_seconds(timeout), _aborts_on_timeout)
    return _job


class _NoStore(dist.Store):
    """A store that each rank had to itself would leave those who use it waiting."""

    def _refuse(self, *_: object) -> NoReturn:
        raise Error("the ranks share no store: pass store or init_method to coll_torch.init_process_group")

    add = append = check = compare_set = delete_key = get = multi_get = multi_set = num_keys = set = wait = _refuse  # type: ignore[assignment]


_no_store = _NoStore()


def _make_store(job: Job) -> dist.Store:
    """coll needs none, but a group on Gloo does. It is a file of rank 0 that has no name, and so is never left over."""
    if job.size == 1:
        return dist.HashStore()
    if not job.shares_memory:
        return _no_store
    path = ""
    if job.rank == 0:
        with tempfile.TemporaryFile() as file:
            path = f"/proc/{os.getpid()}/fd/{os.dup(file.fileno())}"
    return dist.FileStore(job.broadcast(path), -1)


def _make_backend(group: Any, _options: object) -> object:
    is_default = not group.global_ranks_in_group
    rank, size = (group.group_rank, group.group_size) if is_default else (dist.get_rank(), dist.get_world_size())
    if _job is None and group.group_size != size:
        raise ArgumentError('the first group on "coll" must have all ranks, since they start MPI together')
    job = _join_job(group.timeout)
    if (rank, size) != (job.rank, job.size):
        raise ArgumentError(
            f"this process is rank {rank} of {size} to PyTorch, but rank {job.rank} of {job.size} to MPI: "
            "start the program with the mpirun of the MPI that coll_torch was built with"
        )
    ranks = group.global_ranks_in_group or list(range(size))
    return job.make_backend(ranks, _seconds(group.timeout), _aborts_on_timeout)


@atexit.register
def _leave_job() -> None:
    if _job is not None:
        _job.leave(has_failed=hasattr(sys, "last_value"))


dist.Backend.register_backend("coll", _make_backend, extended_api=True, devices=["cpu"])
