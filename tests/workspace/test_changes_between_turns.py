"""Whatever a person does to the files between turns, a rollback leaves it."""

import shutil

from workspaces import put

from context_sculpting.checkpoints import Restored


def test_a_persons_changes_between_turns_are_told_from_the_agents(folder, snapshots):
    put(folder, {"0/old": "", "1/gone": ""})
    (folder / "empty").mkdir()
    snapshots.take(by_agent=False)

    def replace_the_folder():
        shutil.copytree(folder.rename(folder.with_name("moved")), folder)
        put(folder, {"0/old": "in the copy"})

    for name, person in [
        ("0/old", lambda: put(folder, {"0/old": "edited"})),
        ("0/old", lambda: (folder / "0/old").chmod(0o755)),
        ("1/gone", (folder / "1/gone").unlink),
        ("empty/a", lambda: put(folder, {"empty/a": ""})),
        ("new/deep/a", lambda: put(folder, {"new/deep/a": ""})),
        ("new/deep/b", lambda: put(folder, {"new/deep/b": ""})),
        ("0/old", replace_the_folder),
        ("0/old", lambda: put(folder, {"0/old": "after the move"})),
    ]:
        snapshots.take(by_agent=False)
        start = snapshots.take(by_agent=True)
        person()
        snapshots.take(by_agent=False)
        put(folder, {name: f"the agent's, after {start}", "own": ""})
        snapshots.take(by_agent=True)
        assert snapshots.restore(start) == Restored(["own"], [name])
