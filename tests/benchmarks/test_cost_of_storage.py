import sqlite3
from contextlib import closing

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from scripted import THREAD, Scripted, fetches, reviewer, sculptor

from context_sculpting.graph import rewind

TURNS = 200


@pytest.mark.parametrize(("reviewed", "kilobytes"), [(False, 18), (True, 25)])
def test_a_turn_of_2_kb_takes_little_room_and_can_be_returned_to(reviewed, kilobytes):
    inner = Scripted(*fetches(TURNS, tokens=500))
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as database:
        saver = SqliteSaver(database)
        graph = sculptor(inner, reviewer() if reviewed else None, checkpointer=saver, max_turns=None)
        assert graph.invoke({"messages": "The task."}, THREAD)["status"] == "done"
        assert len(database.serialize()) / TURNS <= kilobytes * 1_000

        requests = [request for request in inner.requests if request[0].type == "human"]  # not a summary's
        for turn in (TURNS - 1, 101, 3):
            rewind(graph, THREAD, turn)
            assert graph.get_state(THREAD).values["messages"] == requests[turn]
