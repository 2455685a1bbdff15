"""Pools for Flux's schedulers. Flux's own pool chooses a job's nodes and amounts, and the library its ids."""

import itertools
import syslog
from typing import Any, Callable, Dict, FrozenSet, Iterable, Iterator, List, Optional, Set, Tuple

from flux.core.handle import Flux  # type: ignore
from flux.resource import InfeasibleRequest, InsufficientResources, ResourcePool  # type: ignore
from flux.resource.Rv1Pool import Rv1Pool  # type: ignore
from flux.resource.TreePool import TreePool  # type: ignore

from . import URI_FILE, ask
from .kinds import Kinds, Layout

Ids = FrozenSet[int]
# A rank, Flux's facts of it, and its free cores and GPUs.
Candidate = Tuple[int, Dict[str, Any], Ids, Ids]
# A rank, and the job's cores and GPUs there.
Share = Tuple[int, Ids, Ids]
Selection = Tuple[List[Share], int]

# How many other nodes are tried for a job that would be far on those that Flux chose.
OTHER_NODES = 64


class Near(Rv1Pool):  # type: ignore
    name = "job-affinity"
    # Flux makes a pool for each allocation and forecast. These hold for all of them.
    kinds: Optional[Kinds] = None
    handle: Any = None
    has_complained = False

    def complain(self, why: str) -> None:
        if not Near.has_complained:
            self.log(syslog.LOG_ERR, f"job-affinity: {why}")
        Near.has_complained = True

    def mark_up(self, ids: str) -> None:
        super().mark_up(ids)
        try:
            Near.handle = Near.handle or Flux(URI_FILE.read_text())
            Near.kinds = Kinds(Near.handle)
            for failure in Near.kinds.failures[:1]:
                self.complain(failure)
        except Exception as why:
            self.complain(f"new nodes are scheduled without locality: {why}")

    def _select_resources(self, candidates: List[Candidate], request: Any) -> Selection:
        select: Callable[[List[Candidate], Any], Selection] = super()._select_resources
        if request.exclusive:
            # A job on slots holds no core, yet its node is not idle.
            return select([each for each in candidates if not each[1]["allocated_cores"]], request)
        if Near.kinds and not getattr(request, "container_level", None):
            try:
                return Match(self, Near.kinds, request).select(select, candidates)
            except (InsufficientResources, InfeasibleRequest):
                raise
            except Exception as why:
                self.complain(f"a job is scheduled without locality: {why!r}")
        return select(candidates, request)

    def eligible(self, request: Any) -> Iterator[Tuple[int, Dict[str, Any]]]:
        for rank, facts in self._ranks.items():
            if not request.constraint or self._matches_constraint(rank, facts, request.constraint):
                yield rank, facts


class Match:
    """One attempt to find resources for one job."""

    def __init__(self, pool: Near, kinds: Kinds, request: Any) -> None:
        self.pool, self.kinds, self.request = pool, kinds, request
        self.withholds = any(layout["withheld"] for layout in kinds.layouts)

    def layout(self, rank: int) -> Optional[Layout]:
        facts = self.pool._ranks[rank]
        return self.kinds.of(rank, facts["cores"], facts["gpus"])

    def offer(self, rank: int, cores: Ids) -> Ids:
        layout = self.withholds and self.layout(rank)
        return cores.difference(layout["withheld"]) if layout else cores

    def free(self, rank: int) -> Tuple[Ids, Ids]:
        facts = self.pool._ranks[rank]
        return self.offer(rank, facts["cores"] - facts["allocated_cores"]), facts["gpus"] - facts["allocated_gpus"]

    def select(self, select: Callable[[List[Candidate], Any], Selection], candidates: List[Candidate]) -> Selection:
        def select_among(some: List[Candidate]) -> Selection:
            if self.withholds:
                some = [(rank, facts, self.offer(rank, cores), gpus) for rank, facts, cores, gpus in some]
            return select(some, self.request)

        # The first few candidates nearly always do, which saves going through a large machine again.
        attempts: List[Callable[[], Selection]] = []
        attempts += [lambda: select_among(candidates[: self.request.nslots_max])] if self.withholds else []
        attempts += [lambda: select_among(candidates)]
        attempts += [self.select_with_slots] if any(map(self.fits_slots, self.kinds.layouts)) else []
        for attempt in attempts:
            try:
                shares, tasks = attempt()
                return self.bring_near(shares, candidates), tasks
            except InsufficientResources:
                pass
        if self.withholds and self.needs_withheld_cores():
            self.withholds = False
            return self.select(select, candidates)
        raise InsufficientResources("insufficient resources")

    def fits_slots(self, layout: Optional[Layout]) -> bool:
        return bool(layout and 0 < self.request.slot_size <= layout["slots"] * self.request.gpu_per_slot)

    def select_by_amounts(self, candidates: Iterable[Candidate]) -> Selection:
        selection: Selection = Rv1Pool._select_resources(self.pool, list(candidates), self.request)
        return selection

    def select_with_slots(self) -> Selection:
        def with_slots(rank: int, facts: Dict[str, Any]) -> Candidate:
            cores, gpus = self.free(rank)
            if self.fits_slots(self.layout(rank)):
                cores = frozenset(range(len(gpus) * self.request.slot_size))
            return rank, facts, cores, gpus

        has_gpus = (each for each in self.pool.eligible(self.request) if each[1]["gpus"] != each[1]["allocated_gpus"])
        return self.select_by_amounts(with_slots(rank, facts) for rank, facts in has_gpus if facts["up"])

    def needs_withheld_cores(self) -> bool:
        running = (each for each in self.pool.eligible(self.request) if each[1]["up"])
        try:
            self.select_by_amounts((rank, facts, self.offer(rank, facts["cores"]), facts["gpus"]) for rank, facts in running)
            return False
        except InsufficientResources:
            return True

    def bring_near(self, shares: List[Share], candidates: List[Candidate]) -> List[Share]:
        taken: Set[int] = {rank for rank, _, _ in shares}
        others = itertools.islice((each[0] for each in candidates if each[0] not in taken), OTHER_NODES)
        chosen = []
        for share in shares:
            tasks = len(share[1]) // self.request.slot_size
            own, is_near = self.choose(share[0], tasks)
            if self.layout(share[0]) is None:
                own = share
            elif not own:
                raise RuntimeError(f"no choice on rank {share[0]}")
            elif not is_near:
                own = next((other for other, is_near in (self.choose(rank, tasks) for rank in others) if other and is_near), own)
            chosen.append(own)
        return chosen

    def choose(self, rank: int, tasks: int) -> Tuple[Optional[Share], bool]:
        """Ids on one node, if it has enough, and whether they are near."""
        layout, (cores, gpus), request = self.layout(rank), self.free(rank), self.request
        if not layout:
            return None, False
        demand = {"tasks": tasks, "cores_per_task": request.slot_size, "gpus_per_task": request.gpu_per_slot}
        choice = ask("choose", {"layout": layout, "demand": {**demand, "free_cores": list(cores), "free_gpus": list(gpus)}})
        cores, gpus = frozenset(choice["cores"]), gpus.intersection(choice["gpus"])
        is_whole = (len(cores), len(gpus)) == (tasks * request.slot_size, tasks * request.gpu_per_slot)
        return (rank, cores, gpus) if is_whole else None, choice["is_near"]


class Flat(ResourcePool):  # type: ignore
    def __init__(self, resources: Any, log: Any = None, **options: Any) -> None:
        super().__init__(Near(resources, log=log, **options))


class Tree(TreePool):  # type: ignore
    """For an R with TreePool's key, whose jobs may ask for its groups by name."""

    _impl_map = {1: type("NearTree", (Near, TreePool._impl_map[1]), {})}
