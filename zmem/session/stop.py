"""What happens at the end of a turn. The model is told nothing: that would force a turn, and replace its answer."""

from __future__ import annotations

from zmem.model.events import Response, Stop
from zmem.session import failures
from zmem.session.handoff.recording import record_transcript
from zmem.session.unreported import catch_up
from zmem.store.store import Store
from zmem.system.daemon_client import spawn

ASK = (
    "zmem: `{command}` failed in this session. If it taught you something that will matter again, save that with "
    "{saver}. Then give your final answer again, in full."
)


def on_stop(store: Store, stop: Stop) -> Response:
    """Queue what the user typed with a rejection. Only with `reflect_turn` is the agent asked about an open failure."""
    conversation = stop.conversation
    catch_up(store, conversation, turn_has_ended=True)
    if not conversation.agent:
        record_transcript(store, conversation, reply=stop.reply, state="stopped")
    if store.config.flag("history_import") and not conversation.agent:
        spawn(store.config, "history", "import")  # no host says reliably which stop is a session's last
    unfixed = failures.take_unfixed(store, conversation.key)
    if unfixed and store.config.flag("reflect_turn") and not stop.was_continued:
        return Response(continue_with=ASK.format(command=failures.quoted(unfixed), saver=conversation.host.saver))
    return Response()
