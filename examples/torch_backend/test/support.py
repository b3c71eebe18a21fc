"""What the tests share. Each file is a program for mpirun, whose functions named test_* run in order on all ranks."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist


def data(rank: int, shape: Sequence[int] = (4, 3), dtype: torch.dtype = torch.float32, salt: int = 0) -> torch.Tensor:
    """Any rank can make any other's. The numbers are so small that their sums and products are exact in every type."""
    generator = torch.Generator().manual_seed(1000 * salt + rank)
    values = torch.randint(0, 2 if dtype == torch.bool else 4, (2, *shape), generator=generator)
    return (values[0] + 1j * values[1] if dtype.is_complex else values[0]).to(dtype).clone()


def spread(tensor: torch.Tensor) -> torch.Tensor:
    """An equal tensor whose axes lie in reverse order, with gaps."""
    if tensor.dim() == 0:
        return tensor.clone()
    room = torch.empty([*reversed(tensor.shape), 2], dtype=tensor.dtype)
    return room[..., 0].permute(*reversed(range(tensor.dim()))).copy_(tensor)


def same(got: Any, expected: Any) -> None:
    torch.testing.assert_close(got, expected, rtol=0, atol=0)


@contextmanager
def raises(kind: type[Exception], pattern: str) -> Iterator[None]:
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), f"{error} does not match {pattern}"
    else:
        raise AssertionError(f"no {kind.__name__} was raised")


def call(function: Callable[..., Any], *arguments: Any, async_op: bool, **options: Any) -> None:
    pending = function(*arguments, async_op=async_op, **options)
    if async_op:
        pending.wait()


def run_tests(names: Mapping[str, Any]) -> None:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", FutureWarning)
    tests = [test for name, test in names.items() if name.startswith("test_")]
    for test in tests:
        test()
        dist.barrier()
    if dist.get_rank() == 0:
        print(f"{len(tests)} tests have passed at {dist.get_world_size()} ranks")
