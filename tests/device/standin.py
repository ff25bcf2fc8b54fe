"""A stand-in `cuda:0` for a CPU-only torch. Run `pytest -p standin`, in a process of its own.

Tensors stay on the CPU; their *storage* carries a mark. A function mode makes marked tensors say
`cuda:0` and handles transfers. A dispatch mode, which also sees the backward pass, spreads the
marks, refuses what CUDA refuses, and counts kernels and waits. It proves placement, and says
nothing of kernels, autocast, random numbers or speed. It relies on private names of torch.
"""

import contextlib
import sys
from collections import Counter

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

CUDA, CPU = torch.device("cuda:0"), torch.device("cpu")
HOST, DEVICE, EITHER = "host", "device", "either"  # EITHER: made inside one of torch's own calls
kernels, waits, uploads, unrepeatable = Counter(), Counter(), Counter(), Counter()
state = {"sync": "default", "copying": None}

_WAITS = {"_local_scalar_dense", "nonzero", "_unique2", "unique_dim", "unique_consecutive",
          "masked_select", "bincount", "equal", "_to_sparse", "_coalesce"}  # fmt: skip
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_TAKE_CPU_SCALARS = {"fill_", "masked_fill", "masked_fill_", "index_fill", "index_fill_", "rsub"}
_FLOAT_ONLY = {"mm", "addmm", "bmm", "mv", "dot"}


def _tensors(value):
    found = []
    for item in value if isinstance(value, (list, tuple)) else (value,):
        if isinstance(item, Tensor):
            found.append(item)
        elif isinstance(item, (list, tuple)):
            found += _tensors(item)
    return found


def _storage(tensor):
    if tensor.layout != torch.strided:
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            tensor = tensor._values() if tensor.layout == torch.sparse_coo else tensor.values()
    return tensor.untyped_storage()


def place(tensor):
    return getattr(_storage(tensor), "standin", HOST)


def _mark(value, where):
    for tensor in _tensors(value):
        _storage(tensor).standin = where
    return value


def _caller():
    frame = sys._getframe(1)
    while frame and ("site-packages" in (name := frame.f_code.co_filename) or name == __file__):
        frame = frame.f_back
    return f"{'/'.join(name.split('/')[-2:])}:{frame.f_lineno}" if frame else "?"


def _wait(what):
    waits[f"{_caller()} {what}"] += 1
    if state["sync"] == "error":
        raise RuntimeError(f"called a synchronizing CUDA operation ({what})")


class Kernels(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, op.overloadpacket.__name__
        with torch._C.DisableTorchFunction():
            inputs = _tensors([*args, *kwargs.values()])
            places = [place(tensor) for tensor in inputs]
            where = (
                DEVICE if DEVICE in places else EITHER if EITHER in places or not places else HOST
            )
            if where == EITHER and any(
                p == HOST and t.dim() for t, p in zip(inputs, places, strict=True)
            ):
                where = HOST
            if where == DEVICE and not state["copying"]:
                self.check(
                    op,
                    name,
                    args,
                    kwargs,
                    [t for t, p in zip(inputs, places, strict=True) if p == HOST],
                )
            result = op(*args, **kwargs)
            if name == "copy_" and place(args[0]) == HOST:
                return result
            given = {id(_storage(tensor)): tensor for tensor in inputs}
            for tensor in _tensors(result):
                if id(_storage(tensor)) not in given or place(tensor) == EITHER:
                    _mark(tensor, where)
            return result

    def check(self, op, name, args, kwargs, strays):
        if not op.is_view and "empty" not in name and name not in ("_unsafe_view", "set_"):
            kernels[name] += 1
        if name in _INDEXING:
            if place(args[0]) == HOST:
                raise RuntimeError(
                    "indices should be on the cpu, or on the device of the indexed tensor"
                )
            indices = _tensors(args[1])
            if any(place(i) == HOST or i.dtype == torch.bool for i in indices):
                _wait("mask or CPU index")
            strays = [t for t in strays if t.dim() and not any(t is i for i in indices)]
        elif name == "copy_":
            strays = _wait("copy_") if strays else []
        elif torch.Tag.pointwise in op.tags or name in _TAKE_CPU_SCALARS or "foreach" in name:
            written = args[0] if name.endswith("_") else None
            strays = [t for t in strays if t.dim() or t is written]
        if strays:
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but found cuda:0 and cpu in {op}"
            )
        if kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        if name in _FLOAT_ONLY and not args[-1].is_floating_point():
            raise RuntimeError(f'"{name}_cuda" not implemented for {args[-1].dtype}')
        if name in _WAITS or (name == "repeat_interleave" and kwargs.get("output_size") is None):
            _wait(name)
        if (name == "_embedding_bag_backward" and args[8] == 2) or (
            name == "cumsum" and args[0].is_floating_point()
        ):
            unrepeatable[f"{_caller()} {name}"] += 1


class _Transfer(torch.autograd.Function):
    @staticmethod
    def forward(ctx, tensor, where):
        ctx.back, state["copying"] = place(tensor), True
        try:
            return _mark(tensor.clone(), where)
        finally:
            state["copying"] = False

    @staticmethod
    def backward(ctx, gradient):
        return _Transfer.apply(gradient, ctx.back), None


def _move(tensor, where, non_blocking=False):
    if place(tensor) == where:
        return tensor
    if where == DEVICE:
        uploads[_caller()] += 1
    if not non_blocking:
        _wait(f"copy to {where}")
    return _Transfer.apply(tensor, where)


def _named(device):
    return DEVICE if isinstance(device, int) or torch.device(device).type == "cuda" else HOST


class Device(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name == "__get__":
            field = getattr(func.__self__, "__name__", "")
            if field in ("device", "is_cuda", "is_cpu") and place(args[0]) == DEVICE:
                return {"device": CUDA, "is_cuda": True, "is_cpu": False}[field]
            return func(*args)
        if name in ("_parse_to", "device", "__set__", "size", "dim", "__len__", "numel"):
            return func(*args, **kwargs)
        if name in ("numpy", "__array__", "pin_memory") and place(args[0]) == DEVICE:
            raise TypeError(
                f"can't call {name} on a cuda:0 device type tensor. Use Tensor.cpu() first."
            )
        if name == "pin_memory":
            return args[0].clone()
        if name == "tolist" and place(args[0]) == DEVICE:
            _wait(name)
        if name in ("cpu", "cuda"):
            return _move(args[0], HOST if name == "cpu" else DEVICE)
        if name == "__deepcopy__":
            return _mark(func(*args, **kwargs), place(args[0]))
        if name in ("to", "type_as"):
            copy = kwargs.pop("copy", False)
            device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args[1:], **kwargs)
            like = next(iter(_tensors(args[1:])), None)
            where = (
                place(like)
                if like is not None
                else place(args[0])
                if device is None
                else _named(device)
            )
            return _move(args[0].to(dtype or args[0].dtype, copy=copy), where, non_blocking)
        asked = None
        if kwargs.get("device") is not None and torch.device(kwargs["device"]).type != "meta":
            asked, kwargs["device"] = _named(kwargs["device"]), CPU
            if asked == DEVICE and kwargs.get("generator") is not None:
                raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        on_device = any(place(t) == DEVICE for t in _tensors([*args, *kwargs.values()]))
        if name == "__setitem__" and not isinstance(args[2], Tensor) and on_device:
            args = *args[:2], _mark(torch.tensor(args[2], dtype=args[0].dtype), EITHER)
        result = func(*args, **kwargs)
        if name in ("tensor", "as_tensor", "new_tensor"):
            _mark(result, HOST) if place(result) == EITHER else None
            stays = on_device and isinstance(args[0], Tensor)  # a list of scalars is read back
            return _move(result, asked or (DEVICE if stays else HOST))
        if asked == DEVICE and "empty" not in name:
            kernels[name] += 1
        for tensor in _tensors(result):
            if asked or place(tensor) == EITHER:
                _mark(tensor, asked or (DEVICE if on_device else HOST))
        return result


def install():
    """For the rest of the process, there is one CUDA device."""
    import torch._dynamo

    cuda, nothing = torch.cuda, lambda *a, **k: None
    for name in ("synchronize", "set_device", "manual_seed", "manual_seed_all", "set_rng_state",
                 "reset_peak_memory_stats", "_lazy_init"):  # fmt: skip
        setattr(cuda, name, nothing)
    cuda.is_available, cuda.device_count, cuda.current_device = lambda: True, lambda: 1, lambda: 0
    cuda.is_current_stream_capturing = lambda: False
    cuda.device = lambda device: contextlib.nullcontext()
    cuda.get_rng_state = lambda device=None: torch.zeros(16, dtype=torch.uint8)
    cuda.get_device_name = lambda device=None: "stand-in"
    cuda.mem_get_info = lambda device=None: (state.get("free", 2**36), 2**36)
    cuda.max_memory_allocated = lambda device=None: 0
    cuda.set_sync_debug_mode = lambda mode: state.update(sync=mode)

    autocast = torch.autocast.__init__  # the CPU's lists of operators stand in for CUDA's
    torch.autocast.__init__ = lambda self, device_type, *a, **k: autocast(self, "cpu", *a, **k)

    group = torch.optim.Optimizer._group_tensors_by_device_and_dtype

    def grouped(*args, **kwargs):  # C++ reads the true device
        return {
            (CUDA if place(lists[0][0][0]) == DEVICE else device, dtype): lists
            for (device, dtype), lists in group(*args, **kwargs).items()
        }

    torch.optim.Optimizer._group_tensors_by_device_and_dtype = staticmethod(grouped)
    backward = torch.autograd.function.BackwardCFunction.apply

    def watched_backward(self, *args):  # function modes are off inside `backward()`
        with Device():
            return backward(self, *args)

    torch.autograd.function.BackwardCFunction.apply = watched_backward
    Kernels().__enter__()
    Device().__enter__()


def pytest_configure(config):
    import torch_geometric  # noqa: F401

    install()
