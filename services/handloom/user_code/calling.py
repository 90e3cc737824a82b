"""Calls users' functions, sync or async, so that they can neither block nor end a worker."""

import asyncio
import contextvars
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from io import IOBase
from threading import Event
from typing import Any

from handloom.errors import HandloomError, UsageError
from handloom.redaction import redact
from handloom.user_code.callables import is_async
from handloom.user_code.threads import in_background

MAX_YIELDED = 1_000_000


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """What the function returns, or for a generator the list of what it yields.

    Whatever it raises arrives as an `Exception`, unless the calling task itself is cancelled.
    """
    task = asyncio.current_task()
    try:
        work = partial(function, *args, **kwargs)
        result = work() if is_async(function) else await _in_thread(work)
        if inspect.isawaitable(result):
            result = await result
        if isinstance(result, AsyncIterator):
            return await _collect_async(result)
        return await _in_thread(lambda: result) if _is_lazy(result) else result
    except Exception:
        raise
    except BaseException as error:
        if not task or asyncio.current_task(task.get_loop()) is not task:
            raise  # Python is closing this coroutine, as its task was dropped.
        if not task.cancelling():
            raise _ordinary(error) from error
        if isinstance(error, asyncio.CancelledError):
            raise
        raise asyncio.CancelledError from error


async def _in_thread(work: Callable[[], Any]) -> Any:
    abandoned = Event()
    try:
        return await in_background(partial(contextvars.copy_context().run, _run, work, abandoned))
    finally:
        abandoned.set()


def _run(work: Callable[[], Any], abandoned: Event) -> Any:
    try:
        result = work()
        return _collect(result, abandoned) if _is_lazy(result) else result
    except BaseException as error:
        # A future cannot hold StopIteration, and its waiter would hang.
        if isinstance(error, Exception) and not isinstance(error, StopIteration):
            raise
        raise _ordinary(error) from error


def _is_lazy(result: object) -> bool:
    return isinstance(result, Iterator) and not isinstance(result, IOBase)


def _collect(iterator: Iterator[Any], abandoned: Event) -> list[Any]:
    items: list[Any] = []
    try:
        while not abandoned.is_set():
            _add(items, next(iterator))
    except StopIteration as end:
        if end.value is not None:
            items.append(end.value)
    finally:
        if inspect.isgenerator(iterator):
            iterator.close()
    return items


async def _collect_async(iterator: AsyncIterator[Any]) -> list[Any]:
    items: list[Any] = []
    try:
        async for item in iterator:
            _add(items, item)
            if len(items) % 100 == 0:
                await asyncio.sleep(0)  # A generator that never waits must not hold up the worker.
    finally:
        if inspect.isasyncgen(iterator):
            await iterator.aclose()
    return items


def _add(items: list[Any], item: object) -> None:
    if len(items) == MAX_YIELDED:
        raise UsageError(f"It ran, and was stopped after {MAX_YIELDED:,} items. Yield fewer.")
    items.append(item)


def _ordinary(error: BaseException) -> RuntimeError:
    if isinstance(error, SystemExit):
        return RuntimeError(f"it called exit({error.code!r})")
    if isinstance(error, asyncio.CancelledError):
        return RuntimeError("something that it waited for was cancelled")
    return RuntimeError(f"it raised {describe(error)}")


def describe(error: BaseException) -> str:
    """An exception as the log and a model see it."""
    text = str(error) if isinstance(error, HandloomError) else f"{type(error).__name__}: {error}"
    return redact(text).rstrip(": ")[:4000].encode(errors="replace").decode()
