"""Memories clustered into topics and laid out in a square. It needs networkx."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import Any

import networkx

from zmem.model.memory import Filter, Memory
from zmem.model.similarity import disagree
from zmem.model.terms import bare, memory_terms, terms
from zmem.search.idf import idf
from zmem.store import serializers
from zmem.store.store import LocalStore

MOST_NODES = 800  # the newest; more cannot be told apart on a screen
NEIGHBOURS = 4
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
Edges = dict[tuple[int, int], float]


def topic_map(store: LocalStore, namespace: str | None) -> dict[str, Any]:
    """Return the newest memories grouped by topic, with a place on the map for each."""
    where = Filter(store.aliases_or_all(namespace))
    live = store.newest(where, MOST_NODES)
    with store.reading() as tables:
        earlier = [(old, at) for at, new in enumerate(live) for old in tables.memories.predecessors(new.id)[:2]]
    edges = _by_words(live) | _by_meaning(store, live)
    graph: Any = networkx.Graph()
    graph.add_nodes_from(range(len(live)))
    graph.add_weighted_edges_from((*pair, weight) for pair, weight in edges.items())
    found = networkx.community.louvain_communities(graph, seed=1, resolution=1.2) if edges else [{n} for n in graph]
    groups = sorted(
        (sorted(each, key=lambda n: -graph.degree(n)) for each in found if len(each) > 1), key=len, reverse=True
    )
    loose = [n for each in found if len(each) == 1 for n in each]
    topics, nodes = [], []
    members = [
        [m for n in group for m in (live[n], *(old for old, at in earlier if at == n))] for group in (*groups, loose)
    ]
    for topic, (group, places) in enumerate(zip(members, _layout([len(group) for group in members]))):
        if group:
            label = _label(group) if topic < len(groups) else "unrelated"
            topics.append({"id": topic, "label": label, "size": sum(memory.live for memory in group)})
            nodes += [_node(memory, topic, *place) for memory, place in zip(group, places)]
    links = [{"source": live[at].id, "target": old.id, "kind": "supersedes"} for old, at in earlier]
    links += [
        {"source": live[one].id, "target": live[other].id, "kind": "contradicts"}
        for (one, other), weight in edges.items()
        if weight > 0.4
        and live[one].namespace == live[other].namespace
        and disagree(live[one].content, live[other].content)
    ]
    return {"topics": topics, "nodes": nodes, "links": links, "shown": len(live), "total": store.count(where)}


def _node(memory: Memory, topic: int, x: float, y: float) -> dict[str, Any]:
    about = {"type": memory.type, "namespace": memory.namespace, "live": memory.live, "record": bool(memory.record)}
    return {"id": memory.id, "topic": topic, "x": x, "y": y, "text": serializers.preview(memory.content, 200), **about}


def _by_words(memories: list[Memory]) -> Edges:
    """Return edges from each memory to the few that share most of its rarer terms."""
    words = [set(map(bare, memory_terms(m._replace(content=m.content[:2000])).split())) for m in memories]
    having = defaultdict(list)
    for n, own in enumerate(words):
        for term in own:
            having[term].append(n)
    weights = {term: idf(term, len(found), len(memories)) ** 2 for term, found in having.items()}
    norms = [math.sqrt(sum(map(weights.__getitem__, own))) for own in words]
    edges: Edges = {}
    for n, own in enumerate(words):
        shared: dict[int, float] = defaultdict(float)
        for term in own:
            for other in having[term] if len(having[term]) <= 100 else ():
                shared[other] += weights[term] / norms[n] / norms[other] * (other != n)
        best = sorted(shared, key=shared.__getitem__, reverse=True)[:NEIGHBOURS]
        edges |= {(min(n, other), max(n, other)): shared[other] for other in best if shared[other] > 0.07}
    return edges


def _by_meaning(store: LocalStore, memories: list[Memory]) -> Edges:
    """Return edges between the memories whose vectors are closest."""
    embedder = store.vector_search.embedder
    with store.reading() as tables:
        stored = tables.vectors.of([memory.number for memory in memories], embedder.name) if embedder else {}
    places = [n for n, memory in enumerate(memories) if memory.number in stored]
    if len(places) < 2:
        return {}
    from zmem.storage.packed_vectors import unpack

    blobs = [stored[memories[n].number].whole for n in places]
    vectors = unpack(b"".join(blobs), len(blobs[0]))
    cosines = vectors @ vectors.T
    return {
        (places[min(one, other)], places[max(one, other)]): float(cosines[one, other])
        for one, row in enumerate((-cosines).argsort(axis=1)[:, : NEIGHBOURS + 1].tolist())
        for other in row
        if other != one and cosines[one, other] > 0.4
    }


def _label(group: list[Memory]) -> str:
    """Return a topic's name: the words that many of its memories have, and that are rare in general."""
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for memory in group:
        words = (
            word.strip(".,:;()`'\"!?") for word in f"{memory.content[:600]} {memory.tags.replace(',', ' ')}".split()
        )
        own = {found[0]: word for word in words if len(word) > 2 and word.isalpha() and len(found := terms(word)) == 1}
        counts.update(own.keys())
        spelling = own | spelling
    best = sorted(counts, key=lambda term: (-(counts[term] - 0.8) * idf(term), term))[:3]
    return ", ".join(spelling[term].lower() for term in best) or serializers.preview(group[0].content, 20)


def _layout(sizes: list[int]) -> list[list[tuple[float, float]]]:
    """Return the places of each topic's memories. A topic is a disc, at the first free place along a spiral."""
    discs: list[tuple[complex, float]] = []
    for size in sizes:
        radius, step = math.sqrt(size) + 2.2, 0
        while any(abs(_spiral_point(step) * 1.5 - centre) < radius + other for centre, other in discs):
            step += 1
        discs.append((_spiral_point(step) * 1.5, radius))
    reach = max(max(abs(centre.real), abs(centre.imag)) + radius for centre, radius in discs) * 2
    points = [[(centre + _spiral_point(n)) / reach for n in range(size)] for size, (centre, _) in zip(sizes, discs)]
    return [[(round(0.5 + each.real, 4), round(0.5 + each.imag, 4)) for each in group] for group in points]


def _spiral_point(n: int) -> complex:
    """Return the nth point of a spiral that fills a disc evenly."""
    return math.sqrt(n + 0.5) * complex(math.cos(n * GOLDEN_ANGLE), math.sin(n * GOLDEN_ANGLE))
