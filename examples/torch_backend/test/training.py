"""Distributed training against training on the whole batch in one process."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from support import run_tests
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, MixedPrecisionPolicy, fully_shard
from torch.nn.parallel import DistributedDataParallel

import coll_torch

coll_torch.init_process_group()
RANK, SIZE = dist.get_rank(), dist.get_world_size()
STEPS = 6

torch.manual_seed(0)
MODEL = nn.Sequential(nn.Linear(31, 101), nn.Tanh(), nn.Linear(101, 67), nn.Tanh(), nn.Linear(67, 5))
INPUTS, TARGETS = torch.randn(STEPS, SIZE, 4, 31), torch.randn(STEPS, SIZE, 4, 5)


def train(model: nn.Module, share: int | slice) -> nn.Module:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
    for inputs, targets in zip(INPUTS, TARGETS, strict=True):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs[share]).float(), targets[share]).backward()
        optimizer.step()
    return model


SERIAL = list(train(copy.deepcopy(MODEL), slice(None)).parameters())


def check(model: nn.Module, tolerance: float = 1e-4, whole: Callable[[Any], torch.Tensor] = torch.detach) -> None:
    """The tolerance is a share of the way that each parameter has gone."""
    for got, expected, start in zip(model.parameters(), SERIAL, MODEL.parameters(), strict=True):
        error = (whole(got) - expected).norm() / (expected - start).norm()
        assert error < tolerance, error


def replicated(**options: Any) -> DistributedDataParallel:
    """It has several buckets, and only rank 0 starts with the right parameters."""
    model = copy.deepcopy(MODEL)
    for parameter in model.parameters():
        parameter.data += RANK
    return DistributedDataParallel(model, bucket_cap_mb=0.01, **options)


def test_ddp() -> None:
    for option in ("broadcast_buffers", "gradient_as_bucket_view", "static_graph"):
        check(train(replicated(**{option: True}), RANK))


def test_ddp_with_uneven_inputs() -> None:
    """Rank r has r + 1 batches. The gradients of those that have run out count as zero."""
    model, serial = replicated(), copy.deepcopy(MODEL)
    with model.join():
        for step in range(RANK + 1):
            model.zero_grad()
            model(INPUTS[step, RANK]).sum().backward()
    if RANK == SIZE - 1:
        (serial(INPUTS[RANK, RANK]).sum() / SIZE).backward()
        torch.testing.assert_close([p.grad for p in model.parameters()], [p.grad for p in serial.parameters()])


def test_ddp_with_complex_numbers() -> None:
    serial = nn.Linear(31, 20, dtype=torch.complex64)
    model, inputs = DistributedDataParallel(copy.deepcopy(serial)), INPUTS[0] + 1j * INPUTS[1]
    model(inputs[RANK]).abs().mean().backward()
    serial(inputs).abs().mean().backward()
    torch.testing.assert_close([p.grad for p in model.parameters()], [p.grad for p in serial.parameters()])


def test_ddp_has_shared_buckets() -> None:
    model = train(replicated(gradient_as_bucket_view=True), RANK)
    rows = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    shared = [range(*(int(end, 16) for end in row[0].split("-"))) for row in rows if row[1] == "rw-s"]
    assert all(p.grad is not None and any(p.grad.data_ptr() in area for area in shared) for p in model.parameters())


def test_ddp_with_compression() -> None:
    for hook, tolerance in ((default_hooks.fp16_compress_hook, 2e-3), (default_hooks.allreduce_hook, 1e-4)):
        model = replicated()
        model.register_comm_hook(None, hook)
        check(train(model, RANK), tolerance)


def test_ddp_with_power_sgd() -> None:
    """Its callbacks communicate. A gradient's rank is at most the number of samples, so next to nothing is lost."""
    model = replicated()
    state = powerSGD_hook.PowerSGDState(None, 4 * SIZE, start_powerSGD_iter=2, min_compression_rate=1)
    model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
    check(train(model, RANK), 1e-2)
    assert state.total_numel_after_compression < state.total_numel_before_compression / 2


def test_fully_shard() -> None:
    flat, hybrid = (
        init_device_mesh("cpu", (SIZE,)),
        init_device_mesh("cpu", (SIZE, 1), mesh_dim_names=("copy", "shard")),
    )
    for mesh, dtype, tolerance in ((flat, None, 1e-4), (hybrid, None, 1e-4), (flat, torch.bfloat16, 3e-2)):
        model = copy.deepcopy(MODEL)
        for part in (model[0], model[2], model):
            fully_shard(part, mesh=mesh, mp_policy=MixedPrecisionPolicy(param_dtype=dtype))
        check(train(model, RANK), tolerance, lambda sharded: sharded.full_tensor())


def test_fully_sharded_data_parallel() -> None:
    cpu, model = torch.device("cpu"), copy.deepcopy(MODEL)
    model[2] = FullyShardedDataParallel(model[2], device_id=cpu)
    sharded = train(FullyShardedDataParallel(model, device_id=cpu), RANK)
    with FullyShardedDataParallel.summon_full_params(sharded):
        check(sharded)


run_tests(globals())
dist.destroy_process_group()
