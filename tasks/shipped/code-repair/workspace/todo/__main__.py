import argparse
import sys

from . import commands


def main():
    parser = argparse.ArgumentParser(prog="todo")
    actions = parser.add_subparsers(dest="action", required=True)
    add = actions.add_parser("add")
    add.add_argument("title")
    add.add_argument("--priority", choices=commands.PRIORITIES, default="normal")
    actions.add_parser("done").add_argument("task_id", type=int)
    actions.add_parser("remove").add_argument("task_id", type=int)
    actions.add_parser("list").add_argument("--all", dest="everything", action="store_true")

    arguments = vars(parser.parse_args())
    command = commands.BY_NAME[arguments.pop("action")]
    try:
        command(**arguments)
    except commands.UnknownTask as error:
        print(f"no task {error}", file=sys.stderr)
    return 0


sys.exit(main())
