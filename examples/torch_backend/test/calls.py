"""Every call of torch.distributed against a serial result."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from support import call, data, run_tests, same, spread
from torch.distributed import ReduceOp
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Replicate, Shard, distribute_tensor

import coll_torch

coll_torch.init_process_group()
RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS = range(SIZE)

INTEGERS = [torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8, torch.uint16, torch.uint32, torch.uint64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
COMPLEX = [torch.complex64, torch.complex128]
NUMBERS = [torch.bool, *INTEGERS, *FLOATS, *COMPLEX]
FOLDS: list[tuple[Any, Callable[[torch.Tensor, torch.Tensor], torch.Tensor], list[torch.dtype]]] = [
    (ReduceOp.SUM, torch.add, NUMBERS),
    (ReduceOp.AVG, torch.add, FLOATS + COMPLEX),
    (dist._make_nccl_premul_sum(0.5), torch.add, FLOATS + COMPLEX),
    (dist._make_nccl_premul_sum(torch.tensor([0.5])), torch.add, [torch.float32]),
    (ReduceOp.PRODUCT, torch.mul, [torch.bool, *INTEGERS, *FLOATS]),
    (ReduceOp.MIN, torch.minimum, [torch.bool, *INTEGERS, *FLOATS]),
    (ReduceOp.MAX, torch.maximum, [torch.bool, *INTEGERS, *FLOATS]),
    (ReduceOp.BAND, torch.bitwise_and, [torch.bool, *INTEGERS]),
    (ReduceOp.BOR, torch.bitwise_or, [torch.bool, *INTEGERS]),
    (ReduceOp.BXOR, torch.bitwise_xor, [torch.bool, *INTEGERS]),
]


@dataclass
class Case:
    """Tensors of one type and layout, for a blocking call or an asynchronous one."""

    dtype: torch.dtype = torch.float32
    row: Sequence[int] = (3,)
    is_strided: bool = False
    async_op: bool = False

    def of(self, rank: int, rows: int = 4, salt: int = 0) -> torch.Tensor:
        tensor = data(rank, (rows, *self.row), self.dtype, salt)
        return spread(tensor) if self.is_strided else tensor

    def room(self, rows: int = 4) -> torch.Tensor:
        return self.of(99, rows)

    def __call__(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        call(function, *arguments, async_op=self.async_op, **options)


def layouts() -> Iterator[Case]:
    """Empty and long rows, and more axes than coll takes. Where ranks differ in layout, even ones have strides."""
    rows = [(), (3,), (0,), (70_001,), (2,) * 9]
    for row, is_strided, async_op in itertools.product(rows, (False, True, RANK % 2 == 0), (False, True)):
        yield Case(torch.float32, row, is_strided, async_op)


def cases() -> Iterator[Case]:
    yield from layouts()
    yield from (Case(dtype) for dtype in [*NUMBERS, torch.float8_e4m3fn])


def reductions() -> Iterator[tuple[Case, Any, Callable[..., torch.Tensor]]]:
    """With each comes a function from the arguments of `Case.of` to the result."""

    def serial(case: Case, op: Any, fold: Any, rows: int = 4, salt: int = 0) -> torch.Tensor:
        wide = torch.complex128 if case.dtype in COMPLEX else torch.float64 if case.dtype in FLOATS else torch.int64
        result = functools.reduce(fold, (case.of(r, rows, salt).to(wide) for r in RANKS))
        if wide != torch.int64:
            result.view(torch.float64).div_(SIZE if op == ReduceOp.AVG else 2 if op == ReduceOp.PREMUL_SUM else 1)
        return result.to(case.dtype)

    for case in layouts():
        yield case, ReduceOp.SUM, functools.partial(serial, case, ReduceOp.SUM, torch.add)
    for op, fold, dtypes in FOLDS:
        yield from ((Case(dtype), op, functools.partial(serial, Case(dtype), op, fold)) for dtype in dtypes)


def test_broadcast() -> None:
    for case, root in itertools.product(cases(), {0, SIZE - 1}):
        x = case.of(RANK)
        case(dist.broadcast, x, root)
        same(x, case.of(root))


def test_all_reduce() -> None:
    for case, op, serial in reductions():
        x, several = case.of(RANK), [case.of(RANK, rows, salt=rows) for rows in (1, 0, 5)]
        case(dist.all_reduce, x, op)
        same(x, serial())
        case(dist.all_reduce_coalesced, several, op)
        same(several, [serial(rows, rows) for rows in (1, 0, 5)])
    scalar = torch.tensor(RANK + 1.0, requires_grad=True)
    dist.all_reduce(scalar)
    assert scalar.item() == SIZE * (SIZE + 1) / 2


def test_half_types_are_rounded_once() -> None:
    x = torch.full((5000,), 256.0 if RANK == 0 else 1.0, dtype=torch.bfloat16)
    dist.all_reduce(x)
    same(x, torch.full_like(x, 255.0 + SIZE))


def test_reduce() -> None:
    for case, op, serial in reductions():
        x = case.of(RANK)
        case(dist.reduce, x, SIZE - 1, op)
        same(x, serial() if RANK == SIZE - 1 else case.of(RANK))


def test_reduce_scatter() -> None:
    for case, op, serial in reductions():
        out = case.room()
        case(dist.reduce_scatter_tensor, out, case.of(RANK, 4 * SIZE), op)
        same(out, serial(4 * SIZE).chunk(SIZE)[RANK])
        for rows in ([4] * SIZE, list(RANKS)):
            out = case.room(rows[RANK])
            case(dist.reduce_scatter, out, [case.of(RANK, rows[r], salt=r) for r in RANKS], op)
            same(out, serial(rows[RANK], RANK))


def test_all_gather() -> None:
    for case in cases():
        whole = case.room(4 * SIZE)
        case(dist.all_gather_into_tensor, whole, case.of(RANK))
        same(whole.chunk(SIZE), [case.of(r) for r in RANKS])
        for rows in ([4] * SIZE, list(RANKS)):
            parts = [case.room(n) for n in rows]
            case(dist.all_gather, parts, case.of(RANK, rows[RANK]))
            same(parts, [case.of(r, rows[r]) for r in RANKS])
        lists = [[case.room(1), case.room(5)] for _ in RANKS]
        case(dist.all_gather_coalesced, lists, [case.of(RANK, 1), case.of(RANK, 5)])
        same(lists, [[case.of(r, 1), case.of(r, 5)] for r in RANKS])
    stacked = torch.empty(SIZE, 4, 3)
    dist.all_gather_into_tensor(stacked, data(RANK))
    same(stacked, torch.stack([data(r) for r in RANKS]))


def test_in_place() -> None:
    for case in (Case(), Case(row=(70_001,)), Case(is_strided=True)):
        whole, parts = case.of(RANK, 4 * SIZE), [case.of(RANK) for _ in RANKS]
        dist.all_gather_into_tensor(whole, whole.chunk(SIZE)[RANK])
        same(whole.chunk(SIZE), [case.of(r, 4 * SIZE).chunk(SIZE)[r] for r in RANKS])
        dist.reduce_scatter_tensor(whole.chunk(SIZE)[RANK], whole)
        same(whole.chunk(SIZE)[RANK], case.of(RANK, 4 * SIZE).chunk(SIZE)[RANK] * SIZE)
        dist.all_gather(parts, parts[RANK])
        same(parts, [case.of(r) for r in RANKS])


def test_gather_and_scatter() -> None:
    for case, root in itertools.product(cases(), {0, SIZE - 1}):
        parts = [case.room() for _ in RANKS] if root == RANK else None
        case(dist.gather, case.of(RANK), parts, root)
        same(parts, [case.of(r) for r in RANKS] if root == RANK else None)
        out = case.room()
        case(dist.scatter, out, [case.of(r, salt=1) for r in RANKS] if root == RANK else None, root)
        same(out, case.of(RANK, salt=1))


def test_all_to_all() -> None:
    def rows(source: int, destination: int) -> int:
        return (2 * source + destination) % 4

    sent, received = [rows(RANK, r) for r in RANKS], [rows(r, RANK) for r in RANKS]
    for case in cases():
        out = case.room(4 * SIZE)
        splits = [4] * SIZE if RANK == 0 else None
        case(dist.all_to_all_single, out, case.of(RANK, 4 * SIZE), splits, splits)
        same(out.chunk(SIZE), [case.of(r, 4 * SIZE).chunk(SIZE)[RANK] for r in RANKS])
        expected = [case.of(r, rows(r, RANK), salt=RANK) for r in RANKS]
        inputs, outputs = [case.of(RANK, sent[r], salt=r) for r in RANKS], [case.room(n) for n in received]
        case(dist.all_to_all, outputs, inputs)
        same(outputs, expected)
        out = case.room(sum(received))
        case(dist.all_to_all_single, out, torch.cat(inputs), received, sent)
        same(out.split(received), expected)


def test_coalescing() -> None:
    for device in (None, torch.device("cpu")):
        sums, wholes = [data(RANK), data(RANK, dtype=torch.int64)], [torch.empty(4 * SIZE, 3) for _ in range(2)]
        with dist._coalescing_manager(device=device):
            for x in sums:
                dist.all_reduce(x)
        same(sums, [sum(data(r, dtype=x.dtype) for r in RANKS) for x in sums])
        with dist._coalescing_manager(device=device, async_ops=True) as pending:
            for salt, whole in enumerate(wholes):
                dist.all_gather_into_tensor(whole, data(RANK, salt=salt))
        pending.wait()
        same(wholes, [torch.cat([data(r, salt=salt) for r in RANKS]) for salt in range(2)])
        shards = [torch.empty(4, 3) for _ in wholes]
        with dist._coalescing_manager(device=device):
            for shard, whole in zip(shards, wholes, strict=True):
                dist.reduce_scatter_tensor(shard, whole)
        same(shards, [data(RANK, salt=salt) * SIZE for salt in range(2)])


def test_objects() -> None:
    objects = [{"rank": r, "text": "x" * 1000 * r} for r in RANKS]
    got: list[Any] = [None] * SIZE
    dist.all_gather_object(got, objects[RANK])
    assert got == objects
    got = [None] * SIZE
    dist.gather_object(objects[RANK], got if RANK == 0 else None)
    assert got == (objects if RANK == 0 else [None] * SIZE)
    dist.broadcast_object_list(got, 0)
    assert got == objects
    got = [None]
    dist.scatter_object_list(got, objects if RANK == SIZE - 1 else None, SIZE - 1)
    assert got == [objects[RANK]]
    if RANK == 1:
        dist.send_object_list(objects, 0)
    elif RANK == 0 and SIZE > 1:
        got = [None] * SIZE
        assert dist.recv_object_list(got, 1) == 1 and got == objects


def test_messages() -> None:
    left, right = (RANK - 1) % SIZE, (RANK + 1) % SIZE
    for case in cases():
        first, second = case.room(), case.room(2)
        batch = [
            dist.P2POp(dist.isend, case.of(RANK), right, tag=1),
            dist.P2POp(dist.isend, case.of(RANK, 2, salt=1), right, tag=2),
            dist.P2POp(dist.irecv, second, left, tag=2),
            dist.P2POp(dist.irecv, first, left, tag=1),
        ]
        for pending in dist.batch_isend_irecv(batch):
            pending.wait()
        same([first, second], [case.of(left), case.of(left, 2, salt=1)])
    if RANK != 0:
        dist.send(data(RANK), 0, tag=7)
        return
    x, sources = torch.empty(4, 3), []
    for _ in range(SIZE - 1):
        sources.append(dist.recv(x, tag=7))
        same(x, data(sources[-1]))
    assert sorted(sources) == list(range(1, SIZE))


def test_groups() -> None:
    for members, is_local in itertools.product(([SIZE - 1, 0][:SIZE], [SIZE - 1], list(RANKS)), (False, True)):
        group = dist.new_group(members, use_local_synchronization=is_local, sort_ranks=False)
        if RANK not in members:
            continue
        parts, x = [torch.empty(4, 3) for _ in members], data(RANK)
        dist.all_gather(parts, x, group)
        same(parts, [data(r) for r in members])
        dist.broadcast(x, SIZE - 1, group)
        same(x, data(SIZE - 1))
        if len(members) > 1 and members[1] == RANK:
            dist.send(data(RANK), members[0], group)
        elif len(members) > 1 and members[0] == RANK:
            assert dist.recv(x, group=group) == members[1]
            same(x, data(members[1]))
        dist.destroy_process_group(group)


def test_meshes() -> None:
    columns = 2 if SIZE % 2 == 0 else SIZE
    mesh = init_device_mesh("cpu", (SIZE // columns, columns), mesh_dim_names=("column", "row"))
    row = range(RANK // columns * columns, (RANK // columns + 1) * columns)
    same(functional.all_reduce(data(RANK), "sum", mesh["row"]) + 0, sum(data(r) for r in row))
    a, b = data(0, (7, 5)), data(1, (5, 4))
    product = distribute_tensor(a, mesh, [Shard(0), Shard(1)]) @ distribute_tensor(b, mesh, [Replicate(), Shard(0)])
    same(product.full_tensor(), a @ b)  # type: ignore[attr-defined]


run_tests(globals())
dist.destroy_process_group()
