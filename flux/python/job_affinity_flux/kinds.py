"""Each node's layout, as a log in the instance's KVS.

The first node with some core and GPU ids stands for all that have those ids. Another node writes only
if it differs, and before it comes online. Reading costs rank 0 nothing, as each broker caches the KVS.
"""

import json
from typing import Any, Dict, FrozenSet, List, Optional, Tuple

import flux.kvs as kvs  # type: ignore
from flux.constants import FLUX_KVS_APPEND  # type: ignore

KEY = "job-affinity.layouts"

Ids = FrozenSet[int]
Layout = Dict[str, Any]


class Kinds:
    def __init__(self, handle: Any) -> None:
        """Raises FileNotFoundError if rank 0 has written nothing, and so wants nothing."""
        self.handle = handle
        self.layouts: List[Layout] = []
        self.usual: Dict[Tuple[Ids, Ids], Layout] = {}
        self.unusual: Dict[int, Optional[Layout]] = {}
        self.failures: List[str] = []
        for entry in json.loads("[" + kvs.get(handle, KEY).rstrip(",") + "]"):
            if "failure" in entry:
                self.unusual[entry["rank"]] = None
                self.failures.append(f"rank {entry['rank']} is scheduled without locality: {entry['failure']}")
                continue
            if entry["layout"] not in self.layouts and "like" not in entry:
                self.layouts.append(entry["layout"])
            layout = self.layouts[entry["like"] if "like" in entry else self.layouts.index(entry["layout"])]
            if self.usual.setdefault((frozenset(entry["cores"]), frozenset(entry["gpus"])), layout) is not layout:
                self.unusual[entry["rank"]] = layout
            else:
                self.unusual.pop(entry["rank"], None)

    def of(self, rank: int, cores: Ids, gpus: Ids) -> Optional[Layout]:
        return self.unusual[rank] if rank in self.unusual else self.usual.get((cores, gpus))

    def add(self, survey: Dict[str, Any]) -> None:
        """Tells of this node, unless that is known."""
        layout = survey["layout"]
        if layout == self.of(self.handle.get_rank(), frozenset(survey["cores"]), frozenset(survey["gpus"])):
            return
        if layout in self.layouts:
            survey = {**survey, "layout": None, "like": self.layouts.index(layout)}
        write(self.handle, survey)


def write(handle: Any, entry: Dict[str, Any]) -> None:
    """Rank 0 starts the log anew, as a restarted instance has the old one."""
    text = (json.dumps({"rank": handle.get_rank(), **entry}, separators=(",", ":")) + ",").encode()
    transaction = kvs.KVSTxn(handle)
    kvs.RAW.flux_kvs_txn_put_raw(transaction.txn, FLUX_KVS_APPEND if handle.get_rank() else 0, KEY, text, len(text))
    kvs.commit(handle, _kvstxn=transaction)
