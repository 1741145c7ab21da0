from zmem.transfer.sync import sync


def test_a_store_on_either_backend_syncs_edits_and_purges(backend, new_machine, tmp_path):
    remote, store, other = str(tmp_path / "memory.git"), backend.store(), new_machine("laptop")
    backend.git("init", "-q", "--bare", remote)
    memory, doomed = store.add("Queue is NATS.", signal="user"), store.add("The client is Quokka Ltd.", signal="user")
    sync(store, remote)
    other.run("sync", remote)
    store.edit(memory.id, pinned=True)
    other.store().edit(memory.id, type="decision")
    other.run("purge", doomed.id, "--yes")
    other.run("sync", remote)

    sync(store, remote)

    assert [(each.id, each.pinned, each.type) for each in store.list()] == [(memory.id, True, "decision")]
    assert not any(sync(store, remote).values())
