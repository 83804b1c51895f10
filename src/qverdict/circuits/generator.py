"""The source of a layer's random numbers, which each thread can choose for itself."""

from contextvars import ContextVar

import torch

GENERATOR: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)
"""What this thread's weights, dropout and shots are drawn from. None is torch's global one."""
