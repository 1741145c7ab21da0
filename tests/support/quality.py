"""Loading a labelled set, and asking it in process."""

import uuid

from zmem.model.memory import CONFIDENCE, Memory
from zmem.session.injection import context_for


def answers(store, memories, cases):
    labels = {str(uuid.uuid5(uuid.NAMESPACE_OID, memory["id"])): memory for memory in memories}
    rows = [Memory(**m | {"id": key, "confidence": CONFIDENCE[m["signal"]]}) for key, m in labels.items()]
    with store.writing() as tables:
        for memory in rows:
            tables.memories.put(memory)
    store.embed([memory._replace(cues=tuple(memory.cues)) for memory in rows])
    for case in cases:
        got = [labels[key] for key in context_for(store, case["prompt"], store.recall_filter(case["namespace"])).sizes]
        assert {memory["namespace"] for memory in got} <= {case["namespace"], "user:global"}
        yield case, [memory["id"] for memory in got]
