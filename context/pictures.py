"""Providers limit the pictures in a request, however much room the window has."""

from langchain_core.messages import AIMessage, BaseMessage

from ..core.messages import media_of, text_of
from ..models.attachments import Attachment, surplus_pictures
from .editing.draft import Draft
from .editing.edits import commit_edit


async def stash_old_pictures(draft: Draft) -> None:
    """Stash the oldest pictures while there are too many.

    The model can get them back from the stash, which it cannot if the request only leaves them out.
    """
    surplus = surplus_pictures(sum(map(_pictures, draft.messages)), draft.frame.model.most_pictures)
    if not surplus:
        return
    seen = max((i for i, message in enumerate(draft.messages) if isinstance(message, AIMessage)), default=0)
    for message in draft.messages[:seen]:
        if surplus > 0 and (count := _pictures(message)) and not draft.protects(message):
            draft.cut(message, text_of(message), detail="That was media.")
            surplus -= count
    await commit_edit(draft, "compaction", "pictures")


def _pictures(message: BaseMessage) -> int:
    media = [] if isinstance(message, AIMessage) else media_of(message)
    return sum(Attachment.of(block).kind == "image" for block in media)
