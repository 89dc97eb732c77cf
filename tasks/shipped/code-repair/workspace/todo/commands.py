# On ids, see notes/READ_BEFORE_FIXING.md.
from . import store

PRIORITIES = ("high", "normal", "low")


class UnknownTask(Exception):
    pass


def find(data, task_id):
    if not 1 <= task_id <= len(data["tasks"]):
        raise UnknownTask(task_id)
    return data["tasks"][task_id - 1]


def add(title, priority):
    data = store.load()
    task_id = len(data["tasks"]) + 1
    data["tasks"].append({"id": task_id, "title": title, "priority": priority, "done": False})
    store.save(data)
    print(f"added {task_id}")


def done(task_id):
    find(store.load(), task_id)["done"] = True
    store.save(store.load())
    print(f"done {task_id}")


def remove(task_id):
    data = store.load()
    data["tasks"].remove(find(data, task_id))
    store.save(data)
    print(f"removed {task_id}")


def show(everything):
    tasks = [task for task in store.load()["tasks"] if everything or not task["done"]]
    for task in sorted(tasks, key=lambda task: (task["priority"], task["id"])):
        print(f"{task['id']} [{'x' if task['done'] else ' '}] {task['priority']} {task['title']}")


BY_NAME = {"add": add, "done": done, "remove": remove, "list": show}
