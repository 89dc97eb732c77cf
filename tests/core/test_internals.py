"""When one of these fails after an upgrade, its message names what core/internals.py must find again."""

import ast
import inspect
import re
from contextlib import nullcontext

import pytest
from anthropic_server import AnthropicServer
from hosts import host
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.store.sqlite import SqliteStore
from langgraph.types import Command, Send, interrupt
from openai_server import OpenAIServer
from scripted import THREAD, Scripted, call, fetch, sculptor
from sources import source_files

from context_sculpting.core import internals
from context_sculpting.core.state import State

HELLO = {"messages": "Hello."}


def around(node, checkpointer=None):
    return StateGraph(MessagesState).add_node("step", node).add_edge(START, "step").compile(checkpointer)


def config_of_a_step(checkpointer=None, **options):
    seen = []
    around(lambda state, config: seen.append(config), checkpointer).invoke(HELLO, THREAD, **options)
    return seen[0]


def test_a_step_knows_whether_it_is_saved():
    assert internals.saves_each_step(config_of_a_step(InMemorySaver())), "__pregel_checkpointer moved"
    assert not internals.saves_each_step(config_of_a_step()), "__pregel_checkpointer is always set"
    at_exit = config_of_a_step(InMemorySaver(), durability="exit")
    assert not internals.saves_each_step(at_exit), "__pregel_durability moved"


def test_a_callback_runs_when_its_invocation_ends():
    seen = []

    def step(state, config):
        internals.at_end_of_invocation(config, lambda: seen.append("ended"))
        seen.append("step")

    around(step).invoke(HELLO)
    assert seen == ["step", "ended"], "the loop's stack moved"


def test_a_checkpoint_counts_the_writes_since_a_snapshot():
    graph = sculptor(Scripted())
    graph.invoke(HELLO, THREAD)
    metadata = graph.checkpointer.get_tuple(THREAD).metadata
    updates, steps = internals.since_snapshot(metadata, "messages")
    assert 0 < updates < steps == metadata["step"] + 2, "counters_since_delta_snapshot changed"


def test_a_step_can_have_its_checkpoint_hold_a_delta_channel_whole():
    seen = []

    def step(state, config):
        seen.append(internals.steps_since_snapshot(config, ["messages", "stash"]))
        internals.save_whole(config, ["messages"])

    graph = StateGraph(State).add_node(step).add_edge(START, "step").compile(InMemorySaver())
    graph.invoke(HELLO, THREAD)
    assert seen == [{"messages": 2}], "the loop's checkpoint or its metadata moved"
    held = graph.checkpointer.get_tuple(THREAD).checkpoint["channel_values"]
    assert "messages" in held, "_delta_channels_forced_snapshot moved"


def test_the_history_tells_a_tools_writes_from_a_callers():
    assert "messages" in internals.state_channels(config_of_a_step()), "__pregel_read moved"
    graph = StateGraph(MessagesState).add_node("tools", lambda _: interrupt("?") and None)
    graph = graph.add_conditional_edges(START, lambda state: Send("tools", state)).compile(InMemorySaver())
    graph.invoke(HELLO, THREAD)
    graph.invoke(Command(resume=True, update=HELLO), THREAD)
    steps = [saved for saved in graph.checkpointer.list(THREAD) if internals.runs_tools(saved.checkpoint)]
    assert len(steps) == 1, "__pregel_tasks moved"
    writers = [task for task, key, _ in steps[0].pending_writes if key == "messages"]
    assert writers == [internals.NO_TASK], "the id of no task changed"


def test_a_resumed_step_keeps_its_id_and_knows_its_graph():
    seen = []
    child = around(lambda state, config: seen.append(config) or (interrupt("?") and None))
    outer = []
    parent = around(lambda state, config: outer.append(config) or child.invoke(state), InMemorySaver())
    parent.invoke(HELLO, THREAD)
    paused = parent.get_state(THREAD, subgraphs=True).tasks[0].state.metadata
    parent.invoke(Command(resume=True), THREAD)

    first, again = map(internals.step_id, seen)
    assert first and first == again, "checkpoint_ns no longer names the step"
    assert internals.graph_namespace(seen[0]) == internals.step_id(outer[0]), "checkpoint_ns has a new form"
    [(key, resumes)] = internals.resuming_if_paused(outer[1], paused).items()
    assert resumes, "checkpoint_map or parents moved"
    assert [bool(config["configurable"].get(key)) for config in outer] == [False, True], f"{key} moved"
    assert not any(internals.resuming_if_paused(outer[1], {}).values())


def test_a_step_can_write_beside_what_it_returns():
    graph = around(lambda state, config: internals.write_state(config, "messages", "Written."))
    assert graph.invoke(HELLO)["messages"][-1].text == "Written.", "__pregel_send moved"


def test_a_node_finds_its_parents_channels():
    found = []

    class Node(RunnableLambda):
        def invoke(self, input, config=None, **options):
            found.extend(internals.parent_channels(graph, config) for graph in (self, object()))

    around(Node(lambda state: None)).invoke(HELLO)
    assert "messages" in (found[0] or {}), "__pregel_call, __pregel_pull or __pregel_read moved"
    assert found[1] is None


def test_a_message_can_be_kept_from_the_stream():
    def node(state, config):
        messages = [AIMessage("hidden", id="1"), AIMessage("shown", id="2")]
        internals.keep_from_stream(config, messages[:1])
        return {"messages": messages}

    streamed = [message.text for message, _ in around(node).stream(HELLO, stream_mode="messages")]
    assert streamed == ["shown"], "StreamMessagesHandler.seen moved"


def test_a_copy_of_an_anthropic_model_makes_new_clients():
    made = pytest.importorskip("langchain_anthropic").ChatAnthropic
    chat = made(model="claude-sonnet-4-5", api_key="unused", base_url="http://127.0.0.1:9", max_retries=3)
    assert chat._client.max_retries == chat._async_client.max_retries == 3
    internals.forget_clients(copy := chat.model_copy(update={"max_retries": 0}))
    assert copy._client.max_retries == copy._async_client.max_retries == 0, "its cached clients moved"


def test_an_openai_client_says_which_api_it_uses_and_lets_its_payload_be_edited():
    chat = ChatOpenAI(model="gpt-5.4", api_key="unused", base_url="http://127.0.0.1:9")
    reasoning = chat.model_copy(update={"reasoning": {"effort": "low"}})
    assert internals.uses_responses(reasoning) and not internals.uses_responses(chat), (
        "_use_responses_api moved"
    )
    with OpenAIServer(["Hello."]) as server:
        chat = ChatOpenAI(model="gpt-5.4", api_key="unused", base_url=server.url)
        internals.with_payload_edit(chat, lambda _, sent: sent.update(name="ann")).invoke("Hello.")
    assert server.requests[0]["messages"][0].get("name") == "ann", "_get_request_payload moved"


def test_a_stream_from_anthropic_keeps_its_usage():
    made = pytest.importorskip("langchain_anthropic").ChatAnthropic
    with AnthropicServer(["Hello."]) as server:
        chat = made(model="claude-sonnet-5-5", api_key="unused", base_url=server.url, streaming=True)
        reply = internals.with_streamed_usage(chat).invoke("Hello.")
    assert "usage" in reply.response_metadata, "_make_message_chunk_from_anthropic_event moved"


def test_the_tables_that_clients_keep_to_themselves():
    assert internals.profiles_in("langchain_openai")["gpt-4o"]["max_input_tokens"], "_PROFILES moved"
    assert "CREATE TABLE" in internals.migrations_of(SqliteStore)[0], "SqliteStore.MIGRATIONS moved"


def test_the_tasks_of_a_step_know_of_each_other():
    seen = []

    def step(given, config):
        if given == "waits":
            keys = [key for _, key, _ in internals.pending_writes(config)]
            seen.append((internals.unfinished_inputs(config), keys, internals.shared_by_tasks(config)))
            interrupt("?")
        internals.shared_by_tasks(config)[given] = internals.checkpoint_being_saved(config)

    builder = StateGraph(MessagesState).add_node(step)
    builder.add_conditional_edges(START, lambda _: [Send("step", "ends"), Send("step", "waits")])
    graph = builder.compile(InMemorySaver())
    graph.invoke(HELLO, THREAD)
    graph.invoke(Command(resume=True), THREAD)

    (_, _, first), (unfinished, keys, second) = seen
    assert list(first) == ["ends"] and list(second) == ["waits"], "schedule_task no longer leads to the loop"
    assert first["ends"].done(), "_put_checkpoint_fut moved"
    assert unfinished == ["waits"], "the loop's tasks moved"
    assert "__interrupt__" in keys, "checkpoint_pending_writes moved"


def test_a_graph_knows_whether_it_runs_within_another():
    config = config_of_a_step(saver := InMemorySaver())
    assert internals.checkpointer_in(config) is saver, "__pregel_checkpointer moved"
    assert internals.outermost_config(None, config) is None, "__pregel_task_id moved"
    assert internals.outermost_config(THREAD, {})["configurable"]["thread_id"] == "1", "ensure_config changed"


def test_a_second_try_has_the_checkpoints_of_the_first():
    seen = []
    child = around(lambda state, config: seen.append(internals.graph_namespace(config)))

    def twice(state, config):
        for _ in range(2):
            child.invoke(
                state, {"configurable": config["configurable"] | internals.as_first_subgraph(config)}
            )

    around(twice, InMemorySaver()).invoke(HELLO, THREAD)
    assert seen[0] == seen[1], "the scratchpad's subgraph_counter moved"


def test_a_step_and_its_edge_read_any_key():
    def count(config, own_writes):
        seen.append(len(internals.read_state(config, ["messages"], own_writes)["messages"]))
        return []

    seen, builder = [], StateGraph(MessagesState).add_node("step", lambda _: {"messages": "Hi."})
    builder.add_conditional_edges("step", lambda _, config: count(config, False) + count(config, True))
    builder.add_edge(START, "step").compile().invoke({"messages": "Hello."})
    assert seen == [1, 2], "__pregel_read moved"


def test_a_tool_node_tells_all_its_options():
    options = internals.tool_node_options(ToolNode([], handle_tool_errors="Sorry."))
    assert options["handle_tool_errors"] == "Sorry.", "ToolNode keeps its options elsewhere"
    assert {"tools", *options} == inspect.signature(ToolNode).parameters.keys(), "ToolNode has new options"


def test_a_builders_nodes_and_edges_can_be_changed():
    builder = StateGraph(MessagesState)
    for name in ("step", "other", "fixed", "chosen"):
        builder.add_node(name, lambda _, name=name: {"messages": name})
    builder.add_edge(START, "step").add_edge("step", "fixed").add_edge(["fixed", "chosen"], "other")
    builder.add_conditional_edges("step", lambda _: "fixed")
    assert "messages" in internals.channels_of(builder), "StateGraph.channels moved"
    assert [internals.is_cached_or_joined(builder, name) for name in ("step", "fixed")] == [False, True]
    assert internals.remove_edges(builder, "step") == ["fixed"], "StateGraph.edges moved"
    internals.replace_node(builder, "step", internals.nodes_of(builder)["other"])
    internals.share_branches(builder, "step", "other", lambda _: RunnableLambda(lambda _: "chosen"))
    said = [message.text for message in builder.compile().invoke(HELLO)["messages"]]
    assert said == ["Hello.", "other", "chosen"], "StateGraph.nodes or StateGraph.branches moved"


def test_a_function_node_can_run_in_a_context():
    builder = (
        StateGraph(MessagesState).add_node("step", lambda _: {"messages": "Hi."}).add_edge(START, "step")
    )
    seen = []
    node = internals.within(
        internals.nodes_of(builder)["step"], lambda config: nullcontext(seen.append(config))
    )
    internals.replace_node(builder, "step", node)
    assert builder.compile().invoke(HELLO)["messages"][-1].text == "Hi."
    assert len(seen) == 1, "RunnableCallable moved"


def test_a_tool_node_is_copied_with_other_tools_and_found_in_its_graph():
    class Own(ToolNode):
        def __init__(self):
            super().__init__([])

    node, seen = internals.tool_node_like(Own(), [fetch], {}), []
    assert type(node) is Own
    builder = StateGraph(MessagesState).add_node(node).add_edge(START, "step")
    builder.add_node("step", lambda _, config: seen.extend(internals.tools_of_graph(config)))
    builder.compile().invoke(HELLO)
    assert seen == ["fetch"], "the loop's nodes moved"


def test_a_message_can_be_put_on_the_stream():
    graph = around(lambda _: internals.stream_message(AIMessage("shown", id="1")) and None)
    assert [m.text for m, _ in graph.stream(HELLO, stream_mode="messages")] == ["shown"], "push_message moved"


def test_langgraphs_own_channels_are_told_from_the_states():
    channels = internals.state_channels(config_of_a_step())
    assert [key for key in channels if not internals.is_bookkeeping(key)] == ["messages"]


def test_what_langchains_middleware_leaves_of_a_persons_decision():
    def decided(answer, **mode):
        agent = host(Scripted(call("fetch", label="a")), HumanInTheLoopMiddleware({"fetch": True}, **mode))
        agent.invoke(HELLO, THREAD)
        agent.invoke(Command(resume=answer), THREAD, interrupt_after=["tools"])
        return agent.checkpointer.get_tuple(THREAD).checkpoint["channel_values"]

    edit = {"name": "fetch", "args": {"label": "b"}}
    state = decided({"decisions": [{"type": "edit", "edited_action": edit}]})
    assert list(internals.edited_calls(state).values()) == [edit], "hitl_edited_tool_calls moved"
    state = decided({"type": "reject"}, interrupt_mode="per_call")
    assert internals.answered_by_person(state["messages"][-1]), "lc_source moved"


PRIVATE_TEXT = re.compile(r"__pregel|__error__|^branch:|^lc_source$|^hitl_|^checkpoint_map$|^counters_since")
BUILDERS_INSIDES = {"nodes", "edges", "branches", "channels", "waiting_edges"}


def private_names(source):
    """Names with an underscore, less those that the file defines itself, and undocumented ones with none."""
    tree = ast.parse(source)
    own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    own |= set(re.findall(r"self\.(_\w+)", source))
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(module=str(module)) if module.startswith(
                ("langgraph", "langchain", "deepagents")
            ):
                yield from (path for one in node.names if "._" in (path := f"{module}.{one.name}"))
            case ast.Constant(value=str(text)) if PRIVATE_TEXT.search(text):
                yield text
            case ast.Attribute(value=ast.Name(id="builder"), attr=name) if name in BUILDERS_INSIDES:
                yield name
            case ast.Attribute(attr=name) if re.match(r"_[a-z]", name) and name not in {*own, *PUBLIC}:
                yield ast.unparse(node)


PUBLIC = ("_replace", "_asdict", "_fields", "_exit")  # of Python's own


@pytest.mark.parametrize(
    "line",
    [
        "from langgraph._internal import x",
        "config['__pregel_read']",
        "builder.nodes[name]",
        "node._wrap_tool_call",
    ],
)
def test_the_check_finds_a_private_name(line):
    assert list(private_names(line))


def test_private_names_are_used_nowhere_else():
    sources = {path: text for path, text in source_files().items() if path != "core/internals.py"}
    assert not [(path, name) for path, text in sources.items() for name in private_names(text)]
