"""What the machine offers, and how the host schedules work for it.

Only sizes depend on the answers here. Code that differs by device is chosen when a program is lowered.
"""

import os
from collections.abc import Callable
from typing import Any

import jax

# A CPU core is fastest on a group of runs whose states stay in its own cache.
_CPU_GROUP_BYTES = 2**21
# If fewer fit, each is large enough to keep a core busy, and one alone compiles in two thirds of the time.
_FEWEST_IN_A_CPU_GROUP = 8
# Of an accelerator's memory. The rest holds the data, and the states of the groups that are waiting.
_ACCELERATOR_GROUP_FRACTION = 0.5
# Values of input scored at a time by one run: a CPU's activations stay in cache, and an accelerator is kept busy.
_CPU_CHUNK_VALUES, _ACCELERATOR_CHUNK_VALUES = 2**18, 2**20
# Region analysis spares a copy of each optimiser state a step.
_CPU_OPTIONS = {"xla_cpu_prefer_vector_width": 512, "xla_cpu_copy_insertion_use_region_analysis": True}


def device_bytes() -> int:
    """One device's memory. A CPU reports none of its own, and has the host's."""
    import psutil

    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit") or psutil.virtual_memory().total


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads() -> int:
    """How many programs to run at once. XLA cannot spread one small step over a CPU's cores."""
    return cores() if _on_cpu() and jax.device_count() == 1 else 1


def runs_per_device(state_bytes: int, compile_one_run: Callable[[], jax.stages.Compiled]) -> int:
    """How many runs to vmap together: what suits a core's cache, or what fits an accelerator's memory."""
    if _on_cpu():
        fitting = _CPU_GROUP_BYTES // max(state_bytes, 1)
        return fitting if fitting >= _FEWEST_IN_A_CPU_GROUP else 1
    return runs_that_fit(compile_one_run(), device_bytes())


def runs_that_fit(one_run: jax.stages.Compiled, memory: int) -> int:
    """From what the compiler says that one run needs for its temporaries and its results."""
    needs: Any = one_run.memory_analysis()
    return max(
        1, int(_ACCELERATOR_GROUP_FRACTION * memory) // max(needs.temp_size_in_bytes + needs.output_size_in_bytes, 1)
    )


def chunk_values() -> int:
    return _CPU_CHUNK_VALUES if _on_cpu() else _ACCELERATOR_CHUNK_VALUES


def compiler_options() -> dict[str, Any] | None:
    return _CPU_OPTIONS if _on_cpu() else None


def device_name() -> str:
    return jax.devices()[0].device_kind


def _on_cpu() -> bool:
    return jax.default_backend() == "cpu"
