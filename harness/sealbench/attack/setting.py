"""The size of an experiment. It is the same for every design, as far as each allows."""

import itertools
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sealbench.catalog import Spec, catalog
from sealbench.errors import BudgetError
from sealbench.running.scratch import scratch_setup
from sealbench.runtimes import WorkerSetup
from sealbench.specs import design_of
from sealbench.units import BLOCK_SIZE, KEY_BYTES
from sealbench.worker import Worker

_CLUSTERS = 4
MAX_MEMORY_BYTES = 64 * 2**20
# Large and sparse, so that the clusters of accounts share no more metadata than they must. The
# second is for a design whose trusted memory grows too fast with capacity.
_CAPACITIES_BLOCKS = 2**16, 2**11
# Small, so that what the victim reads comes from the host and not from a cache.
_BUDGETS = [MAX_MEMORY_BYTES >> halvings for halvings in range(7, -1, -1)]


@dataclass(frozen=True)
class Setting:
    spec: Spec
    runtime: str
    memory_bytes: int
    scale_down: int
    sparse_blocks: int

    @classmethod
    def of(cls, spec: Spec, runtime: str, memory_bytes: int | None) -> "Setting":
        """With that budget, or else the smallest power of two under which the design formats."""
        cases = catalog(runtime).designs[design_of(spec.resolved)].conformance
        budgets = [memory_bytes] if memory_bytes else _BUDGETS
        *earlier, last = (
            cls(spec, runtime, budget, cases[0].scale_down if cases else 1, capacity)
            for capacity, budget in itertools.product(_CAPACITIES_BLOCKS, budgets)
        )
        for setting in earlier:
            with suppress(BudgetError):
                return setting._tried()
        return last._tried()

    def clusters(self, outgrow_memory: bool) -> list[range]:
        """The accounts' addresses."""
        basis = self.memory_bytes if outgrow_memory else _BUDGETS[0]
        stride = self.sparse_blocks // _CLUSTERS
        length = min(max(basis * 3 // 2 // BLOCK_SIZE // self.scale_down // _CLUSTERS, 2), stride)
        if self.spec.is_real_system:
            stride = length  # It has no holes, and would write them all.
        return [range(index * stride, index * stride + length) for index in range(_CLUSTERS)]

    def capacity_blocks(self, clusters: list[range]) -> int:
        return clusters[-1].stop if self.spec.is_real_system else self.sparse_blocks

    def _tried(self) -> "Setting":
        wanted = WorkerSetup(self.runtime, "file", memory_bytes=self.memory_bytes)
        fields = {
            "memory": self.memory_bytes,
            "format_blocks": self.capacity_blocks(self.clusters(False)),
        }
        with scratch_setup(wanted, Path(tempfile.gettempdir())) as setup, Worker(setup) as worker:
            worker.call("mount", spec=self.spec.resolved, key=os.urandom(KEY_BYTES), **fields)
        return self
