"""Asynchronous work, futures and threads. It ends without destroying its groups."""

import gc
import threading
import time
import weakref
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from support import data, raises, run_tests, same

import coll_torch

coll_torch.init_process_group()
RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS = range(SIZE)
LONG = (300_000,)


def total(shape: tuple[int, ...] = (4, 3), salt: int = 0) -> torch.Tensor:
    return torch.stack([data(r, shape, salt=salt) for r in RANKS]).sum(0)


def hold_the_others() -> None:
    """They go on when rank 0 releases them."""
    if RANK != 0:
        dist.recv(torch.empty(1), 0, tag=99)


def release_the_others() -> None:
    for other in range(1, SIZE if RANK == 0 else 0):
        dist.send(torch.zeros(1), other, tag=99)


def test_work_is_pending_until_all_ranks_come() -> None:
    hold_the_others()
    x = data(RANK)
    work = dist.all_reduce(x, async_op=True)
    future = work.get_future().then(lambda done: done.value()[0] + 1)
    if RANK == 0:
        with raises(coll_torch.TimeoutError, "still pending after 20 ms"):
            work.wait(timedelta(milliseconds=20))
        assert not work.is_completed() and not future.done()
    release_the_others()
    same(future.wait(), total() + 1)
    assert work.is_completed() and work.wait()
    same([x, *work.get_future().value()], [total()] * 2)


def test_barrier_waits_for_all() -> None:
    hold_the_others()
    work = dist.barrier(async_op=True)
    time.sleep(0.05)
    assert RANK != 0 or not work.is_completed()
    release_the_others()
    while not work.is_completed():
        time.sleep(0.001)


def test_waits_come_in_any_order() -> None:
    groups = [dist.group.WORLD, dist.new_group()]
    tensors = [data(RANK, LONG if salt % 7 == 0 else (5,), salt=salt) for salt in range(40)]
    order = sorted(range(40), key=lambda salt: (salt + RANK) % 2)
    works = [dist.all_reduce(tensors[salt], group=groups[salt % 2], async_op=True) for salt in order]
    for work in works[:: 1 if RANK % 2 == 0 else -1]:
        work.wait()
    same(tensors, [total(tuple(x.shape), salt) for salt, x in enumerate(tensors)])


def test_dropped_work_keeps_its_tensors() -> None:
    hold_the_others()
    x, sent, whole, got = data(RANK, LONG), data(RANK, LONG, salt=1), torch.empty(SIZE, *LONG), torch.empty(LONG)
    storages = [weakref.ref(x.untyped_storage()), weakref.ref(sent.untyped_storage())]
    dist.all_gather_into_tensor(whole, x, async_op=True)
    dist.isend(sent, (RANK + 1) % SIZE)
    del x, sent
    gc.collect()
    assert RANK != 0 or all(storage() is not None for storage in storages)
    release_the_others()
    dist.recv(got, (RANK - 1) % SIZE)
    dist.barrier()
    same([whole, got], [torch.stack([data(r, LONG) for r in RANKS]), data((RANK - 1) % SIZE, LONG, salt=1)])
    while any(storage() is not None for storage in storages):
        time.sleep(0.001)


def test_messages_have_futures() -> None:
    hold_the_others()
    x = torch.empty(LONG)
    work: Any = dist.irecv(x, (RANK - 1) % SIZE)
    future = work.get_future()
    assert RANK != 0 or not (work.is_completed() or future.done())
    release_the_others()
    sent: Any = dist.isend(data(RANK, LONG), (RANK + 1) % SIZE)
    sent.get_future().wait()
    same(future.wait(), [data((RANK - 1) % SIZE, LONG)])


def test_a_callback_waits_for_a_message() -> None:
    def echo(done: Any) -> torch.Tensor:
        dist.send(done.value()[0], 1)
        second: Any = dist.irecv(torch.empty(1), 1)
        return second.get_future().wait()[0]

    hold_the_others()
    if RANK == 0:
        first: Any = dist.irecv(torch.empty(1), 1)
        future = first.get_future().then(echo)
        release_the_others()
        same(future.wait(), torch.tensor([2.0]))
    elif RANK == 1:
        x = torch.ones(1)
        dist.send(x, 0)
        dist.recv(x, 0)
        dist.send(x + 1, 0)


def test_callbacks_communicate_in_one_order() -> None:
    """Rank 0's futures are pending when they get their callbacks, and the others' may be complete."""

    def again(done: Any) -> torch.Tensor:
        x = done.value()[0][:3].clone()
        return dist.all_reduce(x, async_op=True).get_future().wait()[0]

    hold_the_others()
    futures = []
    for salt in range(6):
        work = dist.all_reduce(data(RANK, (10 + salt,), salt=salt), async_op=True)
        if RANK != 0 and salt % 2 == 0:
            work.wait()
        futures.append(work.get_future().then(again))
    release_the_others()
    same(torch.futures.wait_all(futures), [total((10 + salt,), salt)[:3] * SIZE for salt in range(6)])


def test_the_gil_is_released() -> None:
    """Rank 0 blocks until its second thread has had the time to release the others."""
    for block in (dist.barrier, lambda: dist.barrier(async_op=True).wait(), dist.new_group):
        second = threading.Timer(0.05, release_the_others)
        second.start()
        hold_the_others()
        block()
        second.join()


def test_threads_use_their_own_groups() -> None:
    results: dict[int, list[torch.Tensor]] = {}

    def reduce_many(salt: int, group: dist.ProcessGroup) -> None:
        tensors = [data(RANK, salt=salt) for _ in range(100)]
        for x in tensors:
            dist.all_reduce(x, group=group)
        results[salt] = tensors

    threads = [threading.Thread(target=reduce_many, args=(salt, dist.new_group())) for salt in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    same(results, {salt: [total(salt=salt)] * 100 for salt in range(3)})


def test_destroying_a_group_finishes_its_work() -> None:
    group, x = dist.new_group(), data(RANK, LONG)
    dist.all_reduce(x, group=group, async_op=True)
    dist.destroy_process_group(group)
    same(x, total(LONG))
    with raises(coll_torch.Error, "has been destroyed"):
        group.allreduce([x])


run_tests(globals())
