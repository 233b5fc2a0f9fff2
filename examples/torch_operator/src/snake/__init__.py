"""The activation x + sin(a x)^2 / a as a PyTorch operator. `snake.kernels` also takes NumPy, CuPy and JAX arrays."""

from importlib import import_module
from typing import Any

import isokern
import torch

isokern.load()
kernels = import_module("snake.kernels")


class Snake(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, a: float) -> torch.Tensor:
        if context.needs_input_grad[1]:
            raise TypeError("snake has no gradient for a; pass a number")
        context.save_for_backward(x)
        context.a = a
        return kernels.forward(x, a)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        # Under create_graph=True the kernel refuses x, so a second derivative is an error and not a wrong value.
        (x,) = context.saved_tensors
        return kernels.pullback(gradient, x, context.a), None


def snake(x: torch.Tensor, a: float = 1.0) -> torch.Tensor:
    # A Function costs several microseconds, so it is left out where there is nothing to record.
    return Snake.apply(x, a) if x.requires_grad else kernels.forward(x, a)
