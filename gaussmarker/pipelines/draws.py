"""Answer the draws of noise that pipelines and schedulers make in this thread.

They draw through diffusers' `randn_tensor`. While any thread is listening, that name is bound to a
stand-in in every module but the networks', so no other operation passes through here, and a
compiled network sees no change. The stand-in draws as usual for every other thread.
"""

import inspect
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any

import torch
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor

# Given a function that makes the plain draw in float32. None leaves the draw as it would have been.
Answer = Callable[[Callable[[], Tensor]], Tensor | None]
Namespace = dict[str, Any]

NETWORKS = "diffusers.models."

_this_thread = threading.local()
_lock = threading.Lock()
# For each listener, the namespaces in which its classes draw through torch itself.
_listeners: list[list[Namespace]] = []


def _drawn(draw: Callable[..., Tensor], device: Any, dtype: torch.dtype | None) -> Tensor:
    answer: Answer | None = getattr(_this_thread, "answer", None)
    # In float32, so that a seed gives the same serial in any precision.
    noise = answer(partial(draw, dtype=torch.float32)) if answer else None
    if noise is None:
        noise = draw(dtype=dtype)
    return noise.to(device=device, dtype=dtype)


def _randn_tensor(
    shape: Any, generator: Any = None, device: Any = None, dtype: Any = None, layout: Any = None
) -> Tensor:
    """What the CPU draws is answered there, so that it crosses to the device only once."""
    first = generator[0] if isinstance(generator, list) else generator
    source = "cpu" if first and first.device.type == "cpu" else device
    return _drawn(partial(randn_tensor, shape, generator, source, layout=layout), device, dtype)


def _randn(*size: Any, device: Any = None, dtype: Any = None, **options: Any) -> Tensor:
    device = device or torch.get_default_device()
    return _drawn(partial(torch.randn, *size, device=device, **options), device, dtype)


def _randn_like(like: Tensor, *, device: Any = None, dtype: Any = None, **options: Any) -> Tensor:
    options.pop("memory_format", None)
    return _randn(like.shape, device=device or like.device, dtype=dtype or like.dtype, **options)


# For a class of the user's own that calls `torch.randn`. The real module is never changed.
_torch = ModuleType("torch")
vars(_torch).update(vars(torch), randn=_randn, randn_like=_randn_like)


def _drawing_through_torch(classes: Iterable[type]) -> list[Namespace]:
    bases = (base for kind in classes for base in kind.__mro__)
    members = (member for base in bases for member in vars(base).values())
    methods = (inspect.unwrap(each) for each in members if inspect.isfunction(each))
    return [
        method.__globals__
        for method in filter(inspect.isfunction, methods)
        if {"randn", "randn_like"} & set(method.__code__.co_names)
    ]


def _modules(*, with_networks: bool) -> Iterator[Namespace]:
    for name, module in sys.modules.copy().items():
        is_wanted = name != __name__ and (with_networks or not name.startswith(NETWORKS))
        if is_wanted and issubclass(type(module), ModuleType):
            yield object.__getattribute__(module, "__dict__")  # `vars` would load a lazy one.


def _rebind(namespaces: Iterable[Namespace], name: str, old: object, new: object) -> None:
    for namespace in namespaces:
        if namespace.get(name) is old:
            namespace[name] = new


@contextmanager
def answered_by(answer: Answer, classes: Iterable[type] = ()) -> Iterator[None]:
    """Of nested blocks, the innermost alone answers. `classes` may draw through torch itself."""
    outer, own = getattr(_this_thread, "answer", None), _drawing_through_torch(classes)
    with _lock:
        if not _listeners:  # A module that is imported meanwhile imports the stand-in.
            _rebind(_modules(with_networks=False), "randn_tensor", randn_tensor, _randn_tensor)
        _rebind(own, "torch", torch, _torch)
        _listeners.append(own)
    _this_thread.answer = answer
    try:
        yield
    finally:
        _this_thread.answer = outer
        with _lock:
            _listeners[:] = [each for each in _listeners if each is not own]
            in_use = {id(namespace) for each in _listeners for namespace in each}
            _rebind((each for each in own if id(each) not in in_use), "torch", _torch, torch)
            if not _listeners:
                _rebind(_modules(with_networks=True), "randn_tensor", _randn_tensor, randn_tensor)
