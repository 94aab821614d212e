"""A device that computes on the CPU, and records its operators and its transfers.

Its tensors report the `meta` device, so the product takes its non-CPU path. As on a GPU, mixing them with
host tensors or converting them to NumPy is an error.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
_TRANSFER_OPERATORS = {"_to_copy", "copy_", "index", "index_put_"}


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=DEVICE
        )
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        raise AssertionError(f"{operator} ran outside the engine's workers")


class DeviceRecorder:
    def __init__(self):
        self.operators, self.dtypes, self.uploads, self.downloads = set(), set(), [], []

    @contextmanager
    def activate(self):
        """Simulate the device in the current thread."""
        with _FactoryMode(), _OperatorMode(self):
            yield


class _FactoryMode(TorchFunctionMode):
    """Uploads literal data, which torch discards for the `meta` device."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        is_on_device = args and isinstance(args[0], DeviceTensor)
        if function is torch.Tensor.new_tensor and is_on_device:
            return torch.tensor(args[1], **{"dtype": args[0].dtype} | kwargs).to(DEVICE)
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        if function is torch.Tensor.__getitem__ and is_on_device and isinstance(args[1], tuple):
            args = args[0], tuple(torch.tensor(key) if isinstance(key, list) else key for key in args[1])
        return function(*args, **kwargs)


class _OperatorMode(TorchDispatchMode):
    def __init__(self, recorder):
        super().__init__()
        self.recorder = recorder

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, torch.Tensor)]
        host_tensors = [value for value in tensors if not isinstance(value, DeviceTensor)]
        if len(host_tensors) == len(tensors) and DEVICE not in [
            v for v in tree_leaves((args, kwargs)) if isinstance(v, torch.device)
        ]:
            return operator(*args, **kwargs)
        name = operator.overloadpacket.__name__
        if torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), "CompositeImplicitAutograd"):
            with self:
                return operator._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        assert name in _TRANSFER_OPERATORS or not any(value.ndim for value in host_tensors), operator
        self.recorder.operators.add(operator.name())
        self.recorder.uploads += [value.shape for value in host_tensors if value.ndim]
        host_args, host_kwargs = tree_map_only(DeviceTensor, lambda value: value.host, (args, kwargs))
        result = operator(*host_args, **host_kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
        if kwargs.get("device") not in (None, DEVICE) or name == "_local_scalar_dense":
            self.recorder.downloads.append(args[0].shape)
            return result
        self.recorder.dtypes |= {v.dtype for v in tree_leaves(result) if isinstance(v, torch.Tensor)}
        if operator._schema.is_mutable:
            return kwargs.get("out", args[0])
        # A view of a parameter must not be an inference tensor.
        with torch.inference_mode(
            args[0].is_inference() if operator.is_view else torch.is_inference_mode_enabled()
        ):
            return tree_map_only(torch.Tensor, DeviceTensor, result)
