"""A stand-in for a CUDA device, as a pytest plugin: `pytest -p cuda_stand_in`.

Its tensors hold their numbers on the CPU, but claim to be on `cuda:0`. As real ones do, they refuse
`.numpy()` and to be mixed with the host's. It changes torch for good, so it needs its own process.
It shows nothing of CUDA's own kernels, graphs or speed.
"""

import threading
from collections import Counter
from contextlib import nullcontext
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend
from torch.utils.checkpoint import DefaultDeviceType

aten, CUDA = torch.ops.aten, torch.device("cuda:0")
waits = Counter()  # by operation: how often the host would have waited for the device
_COPIES = aten._to_copy, aten.to, aten.copy_
_INDEXING = aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_
# The host must know their results, or at least their sizes, to go on.
_WAITING = aten._local_scalar_dense, aten.item, aten.is_nonzero, aten.nonzero, aten.equal


class OnCuda(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    device, is_in_backward = CUDA, False

    def __new__(cls, held):
        layout = held.shape, held.stride(), held.storage_offset()
        self = torch.Tensor._make_wrapper_subclass(
            cls, *layout, dtype=held.dtype, device=CUDA, dispatch_device=not held.is_inference()
        )
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        return _run(operation, arguments, options or {})

    def tolist(self):
        return self.cpu().tolist()

    def backward(self):
        with patch.object(OnCuda, "is_in_backward", True):
            super().backward()

    def __repr__(self):
        return f"OnCuda({self.held})"


class _MakesTensors(TorchDispatchMode):
    """Sees the operations that are given no tensor of the device, such as `torch.zeros`."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        return _run(operation, arguments, options or {})


def _run(operation, arguments, options):
    # Autograd wants a real stream for a gradient on CUDA, so there it is told of the CPU.
    is_gradient = OnCuda.is_in_backward and not torch.is_grad_enabled()
    if operation is torch.ops.prim.device.default:
        return torch.device("cpu") if is_gradient else CUDA
    options = options | ({"pin_memory": False} if options.get("pin_memory") else {})
    given, name = tree_leaves((arguments, options)), operation.overloadpacket
    target = next((x for x in given if isinstance(x, torch.device)), None)
    is_from_device = any(isinstance(x, OnCuda) for x in given)
    if not (is_from_device or (target and target.type == "cuda")):
        return operation(*arguments, **options)
    if name in (aten.to, aten.type_as):  # they come whole only in inference mode
        with _MakesTensors():
            return operation.decompose(*arguments, **options)

    is_to_device = is_gradient or not target or target.type == "cuda"
    if name is aten.copy_:
        is_to_device, is_from_device = (isinstance(x, OnCuda) for x in arguments[:2])
    hosts = [x for x in given if torch.is_tensor(x) and not isinstance(x, OnCuda) and x.dim()]
    if name in _COPIES:
        is_queued = is_to_device and any(
            x is True for x in (options.get("non_blocking"), given[-1])
        )
        waits[name] += is_to_device != is_from_device and not is_queued
    elif name in _INDEXING and isinstance(arguments[0], OnCuda):
        has_mask = any(x is not None and x.dtype == torch.bool for x in arguments[1])
        waits[name] += bool(hosts or has_mask)
    elif hosts and is_from_device and not is_gradient:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}")
    waits[name] += name in _WAITING

    held = tree_map_only(OnCuda, lambda x: x.held, (arguments, options))
    held = tree_map_only(torch.device, lambda _: torch.device("cpu"), held)
    result = operation(*held[0], **held[1])
    if name is aten.copy_ or not is_to_device:
        return arguments[0] if name is aten.copy_ else result
    wrapped = tree_map_only(torch.Tensor, OnCuda, result)
    return return_and_correct_aliasing(operation, arguments, options, wrapped)


def _enter_on_this_thread():
    torch._C._set_only_lift_cpu_tensors(True)  # `torch.tensor` then goes through the mode too
    torch.autograd.set_multithreading_enabled(False)
    _MakesTensors().__enter__()


def _attention(q, k, v, attn_mask=None, dropout_p=0.0, is_causal=False, **options):
    """torch's own would ask the driver which kernel to take."""
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.zeros_like(attn_mask, dtype=q.dtype).masked_fill(~attn_mask, -torch.inf)
    math = torch._scaled_dot_product_attention_math
    return math(q, k, v, attn_mask, dropout_p, is_causal, **options)[0]


def pytest_collection_finish():
    """By now the tests have imported the libraries that would look for a real driver."""
    torch._C._ensureCUDADeviceGuardSet()
    # Autograd would ask the driver for its streams, unless another device is the accelerator.
    _setup_privateuseone_for_python_backend("other")
    DefaultDeviceType.set_device_type("cpu")
    answers = {
        "is_available": True, "device_count": 1, "current_device": 0, "is_bf16_supported": True,
        "get_device_capability": (9, 0), "is_current_stream_capturing": False,
        "_lazy_init": None, "set_device": None, "empty_cache": None, "device": nullcontext(),
    }  # fmt: skip
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    torch.backends.cudnn.enabled = False
    torch.__future__.set_overwrite_module_params_on_conversion(True)  # or they lose their class
    torch.Tensor.pin_memory = torch.Tensor.clone
    F.scaled_dot_product_attention = _attention
    run = threading.Thread.run
    threading.Thread.run = lambda thread: (_enter_on_this_thread(), run(thread))
    _enter_on_this_thread()
