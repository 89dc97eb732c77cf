"""The sculptor's steps as middleware for LangChain's `create_agent` and for deepagents.

The steps run inside the host's model step. Only there are the model, prompt and tools known, and only there
has every other middleware redacted what it will, wherever it stands in the list. A turn thus adds no step.
"""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Annotated, Any, Literal, NotRequired, cast

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    hook_config,
)
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command

from ...checkpoints.past import current_checkpoint
from ...checkpoints.whole import copy_state_if_due
from ...context import ContextInjector, ContextManager
from ...core.config.documents import validate
from ...core.events import Status
from ...core.internals import shared_by_tasks, step_id
from ...core.io import run_blocking
from ...core.messages import calls_of, is_placeholder, note, placeholder, text_of
from ...core.state import Digest, Messages, Stashed, TurnRecords, Verdicts
from ...core.thread import Thread
from ...core.usage import Saving, Usage, add_saving, add_usage
from ...models import ModelError, Overflow
from ...nodes.finish import take_step
from ...nodes.gate import is_supervised
from ...nodes.harness import END, Harness
from ...nodes.inner import inner
from ...nodes.timeouts import Execute
from ...nodes.tools import Result
from ...nodes.transitions import NODES, target
from ...nodes.verdicts import drop_pending
from ...review import Review
from ...review.verdict import EDITS
from ..sculptor import AnyModel
from ..settings import ContextSettings
from .gating import DECISIONS, blocks_calls, fold_decisions, take_decisions
from .hosting import Handler, HostError, ModelCall, Parts, remember
from .recovery import recovered
from .transcript import Transcript

_Update = dict[str, Any] | None

_UNSAVED = "unsaved spend"  # of a failed step, in case other middleware puts a reply in place of the error
_LATEST = "latest spend"  # of a step that ended, in case other middleware drops its reply and asks again


def _newer(old: Any, new: Any) -> Any:
    """Keep the last write.

    Parallel calls and deepagents' sub-agents each write theirs, which a plain key would refuse.
    """
    return new


class SculptState(AgentState[Any]):
    sculpt_status: NotRequired[Annotated[Status | None, OmitFromInput, _newer]]
    sculpt_usage: NotRequired[Annotated[Usage, OmitFromInput, add_usage]]
    sculpt_estimated_saving: NotRequired[Annotated[Saving, OmitFromInput, add_saving]]
    sculpt_reviewer_verdicts: NotRequired[Annotated[Verdicts, OmitFromInput]]
    sculpt_messages: NotRequired[Annotated[Messages, PrivateStateAttr]]
    sculpt_ledger: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    sculpt_turns: NotRequired[Annotated[TurnRecords, PrivateStateAttr]]
    sculpt_stash: NotRequired[Annotated[Stashed, PrivateStateAttr]]
    sculpt_digest: NotRequired[Annotated[Digest, PrivateStateAttr]]
    sculpt_seen: NotRequired[Annotated[Digest, PrivateStateAttr]]
    """The version of each of the host's messages that has been taken in."""
    sculpt_parts: NotRequired[Annotated[str, PrivateStateAttr]]
    sculpt_rules: NotRequired[Annotated[str | None, PrivateStateAttr]]
    """Only in a thread of version 0.1: the system prompt, while calls wait for their review."""
    sculpt_ruling: NotRequired[Annotated[dict[str, Any] | None, PrivateStateAttr, fold_decisions]]
    """The gate's decisions on the latest calls, on their way to the next model step."""
    sculpt_notice: NotRequired[Annotated[str | None, PrivateStateAttr]]
    """What to tell the model after its last reply, once the host has settled that reply."""


class SculptMiddleware(AgentMiddleware[SculptState, Any, Any]):
    """Keeps the context of a LangChain agent small, and has `outer` review its work if that is given.

    The agent's `messages` stay whole. Its output gains `sculpt_status` and `sculpt_usage`. The options are
    those of `create_sculptor`. With `name="SummarizationMiddleware"` it replaces deepagents' summarizer.
    """

    state_schema = SculptState

    def __init__(
        self,
        outer: AnyModel | None = None,
        *,
        review: Literal["adaptive", "every_turn", "chat"] | Review | Mapping[str, Any] = "adaptive",
        context_manager: Literal["auto", "agentic", False] | ContextManager | Mapping[str, Any] = "auto",
        injectors: Sequence[ContextInjector] | None = None,
        lessons: str | PathLike[str] | None = None,
        window: int | str | None = None,
        max_turns: int | None = None,
        max_cost_usd: float | None = None,
        max_seconds: float | None = None,
        name: str = "SculptMiddleware",
    ) -> None:
        given = {key: value for key, value in locals().items() if key in ContextSettings.model_fields}
        self._parts = Parts(validate(ContextSettings, given | {"injectors": injectors or ()}))
        self._failed: OrderedDict[str, Thread] = OrderedDict()
        self._name, self.tools = name, self._parts.builder.tools
        self.checks = self._parts.builder.bare.review, self._parts.builder.bare.rules

    @property
    def name(self) -> str:
        return self._name

    def before_agent(self, state: SculptState, runtime: Runtime[Any]) -> _Update:
        return run_blocking(self.abefore_agent(state, runtime))

    async def abefore_agent(self, state: SculptState, runtime: Runtime[Any]) -> _Update:
        """Clear the last status, since the host may end this invocation with no model step."""
        thread = self._parts.builder.bare.open(state)
        ledger = state.get("sculpt_ledger", {}) | {"next": "begin", "answered": thread.awaits_review}
        update = {"sculpt_ledger": ledger, "sculpt_notice": None, "sculpt_status": None}
        return update | await recovered(thread)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ExtendedModelResponse[Any]:
        return run_blocking(self.awrap_model_call(request, handler))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Handler
    ) -> ExtendedModelResponse[Any]:
        thread = self._parts.builder.bare.open(request.state)
        transcript, step = Transcript(thread, request.messages), step_id(thread.config)
        shared = shared_by_tasks(thread.config)
        unsaved = shared.pop(_UNSAVED, {}) or shared.get(_LATEST, {}).get(step, {})
        if failed := self._failed.pop(step, None):  # a retry, which need not pay for a review again
            thread.take_over(failed)
        else:
            thread.add_usage(unsaved)
            _catch_up(thread, transcript)
        harness = self._parts.for_request(thread, request)
        ledger, response = thread.ledger, None
        if ledger.host_end == "expected":  # other middleware has sent the host on
            ledger.record_host_end(None)
        approves = harness.review and harness.review.approve
        # A step that interrupts runs again, so what is paid for is saved first.
        edge = await _walk(
            thread,
            harness,
            transcript,
            lambda edge: edge == "inner" or (edge in EDITS and approves and thread.spent),
        )
        if edge == "inner":
            request = request.override(state=cast(SculptState, thread.state))  # as a rollback left it
            if harness.frame.lessons:
                request = request.override(system_message=harness.frame.system)
            try:
                response = await _reply(thread, harness, ModelCall(request, handler, transcript))
            except Exception as error:
                # After an interrupt, skipping ahead would hand it the answer to an earlier one.
                if thread.spent or not isinstance(error, GraphBubbleUp):
                    remember(self._failed, step, thread)
                    shared[_UNSAVED] = thread.spent
                raise
        if response is None:
            answer = request.state.get("structured_response") if ledger.answered else None
            response = ModelResponse([placeholder()], answer)
        shared[_LATEST] = {step: thread.spent}
        return ExtendedModelResponse(response, Command(update=thread.update()))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Execute) -> Result:
        return run_blocking(self._parts.run_tool(request, handler))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Execute) -> Result:
        return await self._parts.run_tool(request, handler)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: SculptState, runtime: Runtime[Any]) -> _Update:
        return run_blocking(self.aafter_agent(state, runtime))

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: SculptState, runtime: Runtime[Any]) -> _Update:
        """Reviews the answer. Whatever may interrupt or needs a reply goes back to the model step."""
        thread = self._parts.builder.bare.open(state)
        edge = thread.ledger.next
        if unsaved := shared_by_tasks(thread.config).pop(_UNSAVED, None):
            thread.add_usage(unsaved)
        if placeholders := [RemoveMessage(m.id or "") for m in state["messages"] if is_placeholder(m)]:
            thread.writes["messages"] = placeholders
        if placeholders and edge in EDITS:  # the model step paused, to ask a person
            return thread.update() | {"jump_to": "model"}
        if edge == "tools" and state.get("sculpt_notice"):
            thread.ledger.route("offloader")  # only once, as other middleware may end the run again
            return thread.update() | {"jump_to": "model"}
        if thread.ledger.host_end != "expected":  # the run is over, or other middleware ended it
            if state.get(DECISIONS) and (harness := self._parts.latest(state)):
                await _record_decisions(thread, harness)
            copy_state_if_due(thread)
            is_ours = edge == END and (placeholders or not Transcript(thread).has_new("human"))
            return thread.update() | ({} if is_ours else {"sculpt_status": None})
        if blocks_calls(state):  # a call that would have ended the run did not run
            thread.ledger.record_host_end(None)
            return thread.update() | {"jump_to": "model"}
        if not (transcript := Transcript(thread)).has_new("ai"):  # the host has dropped the answer
            thread.ledger.record_host_end(None)
            return thread.update() | {"sculpt_status": None}
        thread.ledger.record_host_end("reached")
        if harness := self._parts.latest(state):
            _catch_up(thread, transcript)
            here = ("tools", "offloader", "terminate", *(["reviewer"] if harness.reviewer else []))
            edge = await _walk(thread, harness, transcript, lambda edge: edge not in here)
        if edge == END:
            copy_state_if_due(thread)
        return thread.update() | ({} if edge == END else {"jump_to": "model"})


async def _walk(
    thread: Thread, harness: Harness, transcript: Transcript, stops_at: Callable[[str], object]
) -> str:
    """Take the table's steps from where the thread stands, and return the edge that is left to take."""
    ledger, before = thread.ledger, list(thread.messages)
    edge, head = "tools" if ledger.next == END else ledger.next or "begin", ledger.head
    for decision in take_decisions(thread):
        ledger.set_pending(decision.model_dump())
        step = NODES["call_decision"].step
        if edge == "begin":  # new input came before the edit, if there is one
            await step(thread, harness)
        else:
            edge = await take_step(step, thread, harness)
    while edge != END and not stops_at(edge):
        edge = await take_step(NODES[target(edge)].step, thread, harness)
        if edge == "offloader":
            transcript.follow()  # a rollback brings back what the host may have changed since
    if ledger.head < head or any(known.get("withdrawn") for known in thread.turns.changes.values()):
        transcript.mark_withdrawn(before)
    return edge


async def _record_decisions(thread: Thread, harness: Harness) -> None:
    """Record the gate's decisions where no model step follows them. They lead to no edit."""
    said = list(thread.state["messages"])
    while said and said[-1].type != "tool":  # what other middleware ended the run with is not that reply
        said.pop()
    thread.state = {**thread.state, "messages": said}
    _catch_up(thread, transcript := Transcript(thread))
    before = list(thread.messages)
    for decision in take_decisions(thread):
        thread.ledger.set_pending(decision.model_dump())
        await NODES["call_decision"].step(thread, harness)
        await drop_pending(thread, "The run ended before it was carried out.")
    thread.reopen()
    transcript.mark_withdrawn(before)


def _catch_up(thread: Thread, transcript: Transcript) -> None:
    ledger = thread.ledger
    # The reply is not in the saved context yet, so that is still the context as the turn before left it.
    if ledger.closed < ledger.turn and (checkpoint := current_checkpoint(thread)):
        before = thread.turns[ledger.turn].get("parent", 0)
        thread.turns.record_rollback_point(before, checkpoint, ledger.trimmed, None)
    transcript.catch_up()
    if notice := thread.state.get("sculpt_notice"):
        thread.messages.append(note("notice", notice, ledger.turn + 1))
        thread.writes["sculpt_notice"] = None


async def _reply(thread: Thread, harness: Harness, call: ModelCall) -> ModelResponse[Any] | None:
    """Take the model's turn through the host. None if a limit came first."""

    async def ask(thread: Thread, harness: Harness) -> str:
        try:
            return await inner(thread, harness, call.send)
        except HostError as carried:
            error = carried.error
        except ModelError as failure:
            if call.response and not isinstance(failure, Overflow):
                thread.end("incomplete")  # a refusal or an empty reply is the host's to deal with
                return END
            error = failure if isinstance(failure, Overflow) else call.error or failure
        raise error

    if harness.reviewer and thread.ledger.escalated:
        call.use(harness.reviewer.model)
    if await take_step(ask, thread, harness) == END:
        return call.response if thread.status == "incomplete" else None

    if is_supervised(thread, harness):
        call.brief_reviewer(thread)
    # Other middleware may yet change the reply, so the context gets it from the host, at the next step.
    reply = thread.messages.pop()
    if not isinstance(reply, AIMessage):
        thread.writes["sculpt_notice"], reply = text_of(reply), thread.messages.pop()
    response = call.with_reply(thread, reply)
    tools = [harness.tools[made["name"]] for made in calls_of(reply) if made["name"] in harness.tools]
    direct = bool(tools) and all(tool.return_direct for tool in tools)
    ends = thread.ledger.answered or direct or response.structured_response is not None
    thread.ledger.record_host_end("expected" if ends else None)
    thread.ledger.route("tools")  # where the gate's steps are walked
    return response
