"""Ranks that disagree, and calls that cannot be made. All ranks get a message, and the group still works."""

import itertools
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from support import call, data, raises, run_tests, same
from torch.distributed import ReduceOp

import coll_torch
from coll_torch import ArgumentError, MismatchError

coll_torch.init_process_group(on_timeout="raise")
RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS = range(SIZE)
IS_ODD_ONE = RANK == SIZE - 1


def fails(kind: type[Exception], pattern: str, function: Callable[..., Any], *arguments: Any) -> None:
    for async_op in (False, True):
        with raises(kind, pattern):
            call(function, *arguments, async_op=async_op)


def test_ranks_disagree_on_a_tensor() -> None:
    for odd, rows in itertools.product(("dtype", "shape"), (4, 100_000)):
        x = data(RANK, (rows, 2 if IS_ODD_ONE and odd == "shape" else 3))
        x = x.int() if IS_ODD_ONE and odd == "dtype" else x
        before, whole, parts = x.clone(), torch.cat([x] * SIZE), [x.clone() for _ in RANKS]
        calls: list[tuple[Any, ...]] = [
            (dist.all_reduce, x),
            (dist.reduce, x, 0),
            (dist.broadcast, x, 0),
            (dist.all_gather, parts, x),
            (dist.all_gather_into_tensor, whole, x),
            (dist.gather, x, parts if RANK == 0 else None),
            (dist.scatter, x, parts if RANK == 0 else None),
            (dist.reduce_scatter, x, parts),
            (dist.reduce_scatter_tensor, x, whole),
            (dist.all_to_all_single, whole, whole.clone()),
            (dist.all_to_all, parts, [part.clone() for part in parts]),
        ]
        for each in calls:
            fails(coll_torch.Error, "float.*int32" if odd == "dtype" else "disagree on|elements", *each)
        same([x, *parts, *whole.chunk(SIZE)], [before] * (1 + 2 * SIZE))


def test_ranks_disagree_on_a_call() -> None:
    x = data(RANK)
    fails(MismatchError, "reduction: sum.*max", dist.all_reduce, x, ReduceOp.MAX if IS_ODD_ONE else ReduceOp.SUM)
    fails(MismatchError, "root: 0.*1", dist.broadcast, x, int(IS_ODD_ONE))
    fails(MismatchError, "operation: allreduce.*barrier", *((dist.barrier,) if IS_ODD_ONE else (dist.all_reduce, x)))
    with raises(MismatchError, "number of tensors: 1 to 2"):
        dist.all_reduce_coalesced([x, x.clone()][: 1 if IS_ODD_ONE else 2])


def test_errors_reach_futures() -> None:
    work = dist.all_reduce(torch.zeros(2 if IS_ODD_ONE else 1), async_op=True)
    with raises(MismatchError, "disagree on length"):
        work.get_future().wait()
    with raises(dist.DistBackendError, "disagree on length"):
        work.wait()


def test_what_cannot_be_reduced() -> None:
    for dtype, op, pattern in [
        (torch.float32, ReduceOp.BAND, "bit_and.*float"),
        (torch.int64, ReduceOp.AVG, "mean.*int64"),
        (torch.bool, ReduceOp.AVG, "mean.*bool"),
        (torch.int32, dist._make_nccl_premul_sum(0.5), "PREMUL_SUM needs floating-point"),
        (torch.float8_e5m2, ReduceOp.SUM, "Float8_e5m2 cannot be reduced"),
    ]:
        fails(ArgumentError, pattern, dist.all_reduce, data(RANK, dtype=dtype), op)
    fails(ArgumentError, "sparse", dist.all_reduce, data(RANK).to_sparse())


def test_one_rank_has_a_bad_argument() -> None:
    x, freed = data(RANK), data(RANK)
    freed.untyped_storage().resize_(0)
    for bad, pattern in [(x.to_sparse(), "sparse"), (freed, "has been freed"), (x[:1].expand(4, 3), "")]:
        fails(ArgumentError, rf"{pattern}.*\(on rank {SIZE - 1}\)", dist.all_reduce, bad if IS_ODD_ONE else x)
    fails(ArgumentError, f"on rank {SIZE - 1}", dist.all_gather, [x.clone() for _ in range(SIZE + IS_ODD_ONE)], x)
    splits = [1 + IS_ODD_ONE] * SIZE
    fails(ArgumentError, "do not add up", dist.all_to_all_single, torch.zeros(SIZE), torch.zeros(SIZE), splits, splits)


def test_a_message_does_not_fit() -> None:
    for sent, pattern in [
        (torch.zeros(5), "is longer than the buffer"),
        (torch.zeros(3), "has 3 elements"),
        (torch.zeros(4, dtype=torch.int32), "int32_t, not float"),
    ]:
        if RANK == 1:
            dist.send(sent, 0)
        elif RANK == 0:
            with raises(MismatchError, pattern):
                dist.recv(torch.zeros(4), 1)
    with raises(ArgumentError, "tag -1"):
        dist.isend(torch.zeros(1), 0, tag=-1)
    with raises(ArgumentError, f"{SIZE} is not a rank"):
        dist.irecv(torch.zeros(1), SIZE)


def test_a_rank_stays_away() -> None:
    group = dist.new_group(timeout=timedelta(seconds=2))
    if RANK == 0:
        with raises(coll_torch.TimeoutError, "timed out after 2 s, waiting for ranks? 1"):
            dist.all_reduce(data(RANK), group=group)
    dist.barrier()


def test_a_rank_has_left() -> None:
    """It takes a rank of the same node to notice."""
    group = dist.new_group()
    if RANK == 0:
        dist.destroy_process_group(group)
    else:
        with raises(coll_torch.Error, "rank 0 dropped"):
            dist.all_reduce(data(RANK), group=group)


run_tests(globals())
