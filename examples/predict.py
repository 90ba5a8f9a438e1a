"""Run a model on an array through libtch, with ctypes, and exchange the tensors by DLPack.

python predict.py model.bin input.npy
"""

import ctypes
import sys
from ctypes import c_char_p, c_int, c_void_p, py_object
from typing import Any

import numpy as np


class Error(ctypes.Structure):
    _fields_ = (("code", c_int), ("message", ctypes.c_char * 2048))


def bind(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, parameters
    return function


tch, python, ERROR = ctypes.CDLL("libtch.so.0"), ctypes.pythonapi, ctypes.POINTER(Error)
model_open = bind(tch, "tch_model_open", c_void_p, c_char_p, c_void_p, ERROR)
model_close = bind(tch, "tch_model_close", None, c_void_p)
runner_open = bind(tch, "tch_runner_open", c_void_p, c_void_p, c_void_p, ERROR)
runner_close = bind(tch, "tch_runner_close", None, c_void_p)
run = bind(tch, "tch_run", c_int, c_void_p, c_void_p, c_int, ERROR)
runner_output = bind(tch, "tch_runner_output", c_void_p, c_void_p, c_int)
export = bind(tch, "tch_tensor_export", c_void_p, c_void_p, ERROR)
capsule_new = bind(python, "PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
capsule_pointer = bind(python, "PyCapsule_GetPointer", c_void_p, py_object, c_char_p)


def checked(function: Any, *arguments: Any) -> Any:
    error = Error()
    result = function(*arguments, error)
    if error.code:
        raise RuntimeError(error.message.decode())
    return result


class Output:
    """A runner's output, for np.from_dlpack or torch.from_dlpack, which then owns a copy."""

    def __init__(self, tensor: int) -> None:
        self.tensor = tensor

    def __dlpack__(self, **_: Any) -> Any:
        return capsule_new(checked(export, self.tensor), b"dltensor_versioned", None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


def predict(path: str, array: Any, from_dlpack: Any = np.from_dlpack) -> Any:
    """The first output of a model with one input, which may be NumPy's or PyTorch's."""
    model, runner = checked(model_open, path.encode(), None), None
    try:
        runner = checked(runner_open, model, None)
        capsule = array.__dlpack__()  # its DLManagedTensor begins with a TchTensor
        checked(run, runner, capsule_pointer(capsule, b"dltensor"), 1)
        return from_dlpack(Output(runner_output(runner, 0)))
    finally:
        runner_close(runner)
        model_close(model)


if __name__ == "__main__":
    print(predict(sys.argv[1], np.load(sys.argv[2])).tolist())
