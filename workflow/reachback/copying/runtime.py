"""Setting a job's process up for PyTorch: threads, memory and device."""

import ctypes
import gc
import os
import platform

import torch

from reachback.errors import ReachbackError

# The rule sets this to the job's `gpu` resource, which comes from the settings or the profile.
GPUS_VARIABLE = "REACHBACK_GPUS"

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def prepare(threads: int) -> torch.device:
    """Configure this whole process, and give the device to train on."""
    torch.set_num_threads(threads)
    gc.freeze()  # or the collector spends half a second on PyTorch's own objects at exit
    # Gradients that vanish through time end as subnormal numbers, on which many CPUs crawl.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tensors for the next step, rather than fault their pages in all over again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
    return torch.device("cpu") if os.environ.get(GPUS_VARIABLE, "0") == "0" else _gpu()


def _gpu() -> torch.device:
    if not torch.cuda.is_available():
        raise ReachbackError(
            "this job was given a GPU, but PyTorch finds none: install a CUDA build of PyTorch, "
            "or set copy.device to cpu and take `gpu` out of the profile"
        )
    # The same seed gives the same run, in full float32.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda")
