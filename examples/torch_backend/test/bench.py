"""Gloo's time over coll's, from Python. Run it under mpirun on one node, with GLOO_SOCKET_IFNAME=lo."""

import copy
import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

import coll_torch

ROUNDS = 9

torch.set_num_threads(1)
coll_torch.init_process_group()
RANK, SIZE = dist.get_rank(), dist.get_world_size()
GROUPS = (dist.new_group(backend="gloo"), dist.group.WORLD)


def race(title: str, function: Callable[[Any], object], repeats: int, contenders: tuple[Any, Any] = GROUPS) -> None:
    """They take turns, and two rounds warm them up. A round lasts as long as on its slowest rank."""
    seconds = torch.zeros(2, 2 + ROUNDS)
    for turn in range(2 + ROUNDS):
        for which, contender in enumerate(contenders):
            dist.barrier()
            start = time.perf_counter()
            for _ in range(repeats):
                function(contender)
            seconds[which, turn] = (time.perf_counter() - start) / repeats
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    gloo, coll = (statistics.median(row[2:]) * 1e6 for row in seconds.tolist())
    if RANK == 0:
        print(f"{title:<40}{gloo:>10.0f}{coll:>10.0f}{gloo / coll:>8.2f}", flush=True)


def race_calls(count: int, all_kinds: bool) -> None:
    x, other, part = torch.zeros(count), torch.zeros(count), torch.zeros(count // SIZE)
    whole = x[: len(part) * SIZE]

    def ring(group: Any) -> None:
        pending: Any = dist.isend(x, (RANK + 1) % SIZE, group)
        dist.recv(other, (RANK - 1) % SIZE, group)
        pending.wait()

    calls: dict[str, Callable[[Any], object]] = {
        "all_reduce": lambda group: dist.all_reduce(x, group=group),
        "all_reduce, with a future": lambda group: dist.all_reduce(x, group=group, async_op=True).get_future().wait(),
        "broadcast": lambda group: dist.broadcast(x, 0, group),
        "all_gather_single": lambda group: dist.all_gather_single(whole, part, group),
        "reduce_scatter_single": lambda group: dist.reduce_scatter_single(part, whole, group=group),
        "all_to_all_single": lambda group: dist.all_to_all_single(other[: len(whole)], whole, group=group),
        "isend and recv": ring,
    }
    for name, function in list(calls.items())[: None if all_kinds else 1]:
        race(f"{name}, {4 * count} B", function, 20 if count < 1 << 20 else 3)


def step(batch: torch.Tensor, model: nn.Module) -> None:
    model.zero_grad()
    model(batch).sum().backward()


def sharded(model: nn.Sequential, group: Any) -> nn.Module:
    mesh = DeviceMesh.from_group(group, "cpu")
    for part in (*list(model)[::2], model):
        fully_shard(part, mesh=mesh)
    return model


if RANK == 0:
    print(f"{f'{SIZE} ranks; median microseconds':<40}{'Gloo':>10}{'coll':>10}{'ratio':>8}")
for count in (2, 1 << 8, 1 << 12, 1 << 16, 1 << 18, 1 << 20, 1 << 23):
    race_calls(count, all_kinds=count in (1 << 8, 1 << 20))

torch.manual_seed(0)
MODEL = nn.Sequential(*(part for _ in range(10) for part in (nn.Linear(1000, 1000), nn.Tanh())))
for name, wrap, sizes in (
    ("DistributedDataParallel", lambda model, group: DistributedDataParallel(model, process_group=group), (4, 40)),
    ("fully_shard", sharded, (4,)),
):
    twins = wrap(copy.deepcopy(MODEL), GROUPS[0]), wrap(copy.deepcopy(MODEL), GROUPS[1])
    for samples in sizes:
        race(f"{name}, {samples} samples", functools.partial(step, torch.randn(samples, 1000) + RANK), 2, twins)
dist.destroy_process_group()
