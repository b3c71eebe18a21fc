"""Usage: jobs.py SCENARIO. Ways for a job to start and end. The script `run` checks its status and its output."""

import os
import sys
import tempfile
import time
import warnings
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from support import raises
from torch.utils.data import DataLoader, TensorDataset

import coll_torch


def check_sum(group: dist.ProcessGroup | None = None) -> None:
    x = torch.ones(3)
    dist.all_reduce(x, group=group)
    assert x.tolist() == [dist.get_world_size()] * 3


def listening_sockets() -> set[str]:
    tables = [Path("/proc/net", name) for name in ("tcp", "tcp6")]
    rows = [line.split() for table in tables if table.exists() for line in table.read_text().splitlines()]
    own = {os.path.basename(os.path.realpath(file)) for file in Path("/proc/self/fd").iterdir()}
    return own & {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}


def restart() -> None:
    for _ in range(2):
        coll_torch.init_process_group()
        check_sum()
        assert not listening_sockets()
        dist.destroy_process_group()
    coll_torch.init_process_group()
    check_sum(dist.new_group(backend="gloo"))
    assert listening_sockets()


def beside_gloo() -> None:
    from mpi4py import MPI

    with tempfile.TemporaryDirectory() as folder:
        world = MPI.COMM_WORLD
        dist.init_process_group("gloo", f"file://{world.bcast(folder)}/store", rank=world.rank, world_size=world.size)
        with raises(coll_torch.ArgumentError, "must have all ranks"):
            dist.new_group([world.rank], backend="coll", use_local_synchronization=True)
        check_sum(dist.new_group(backend="coll"))
        dist.destroy_process_group()
        world.barrier()


def forked_loaders() -> None:
    coll_torch.init_process_group()
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1000, 1))
    for (batch,) in DataLoader(TensorDataset(torch.ones(4, 1000)), num_workers=1, multiprocessing_context="fork"):
        model(batch).sum().backward()
    warnings.simplefilter("ignore", DeprecationWarning)
    if os.fork() == 0:
        sys.exit(0)
    assert os.wait()[1] == 0
    check_sum()


def no_store_across_nodes() -> None:
    coll_torch.init_process_group()
    with raises(RuntimeError, "pass store or init_method"):
        dist.new_group(backend="gloo")
    check_sum()


def mpi4py_first() -> None:
    from mpi4py import MPI

    coll_torch.init_process_group()
    assert MPI.COMM_WORLD.allgather(dist.get_rank()) == list(range(dist.get_world_size()))
    check_sum()
    leave_work_behind()


def mpi4py_second() -> None:
    coll_torch.init_process_group()
    from mpi4py import MPI

    assert MPI.COMM_WORLD.allgather(dist.get_rank()) == list(range(dist.get_world_size()))
    leave_work_behind()


def leave_work_behind() -> None:
    time.sleep(0.3 * dist.get_rank())
    dist.irecv(torch.zeros(1), tag=1)
    dist.all_reduce(torch.ones(1), async_op=True).get_future().then(lambda done: print(f"sum {done.value()[0].item()}"))


def one_rank_raises() -> None:
    coll_torch.init_process_group()
    if dist.get_rank() == 1:
        dist.barrier(async_op=True)
        raise KeyError("out of data")
    dist.recv(torch.zeros(1), 1)


def one_rank_exits() -> None:
    coll_torch.init_process_group()
    if dist.get_rank() == 1:
        sys.exit(3)
    dist.recv(torch.zeros(1))


def one_rank_ends_early() -> None:
    coll_torch.init_process_group()
    if dist.get_rank() == 0:
        check_sum()


def one_rank_is_late() -> None:
    coll_torch.init_process_group(timeout=timedelta(seconds=3))
    time.sleep(600 * dist.get_rank())
    check_sum()


def wrong_launcher() -> None:
    dist.init_process_group("coll", store=dist.HashStore(), rank=0, world_size=2)


globals()[sys.argv[1]]()
