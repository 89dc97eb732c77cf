"""Workspace tools, the sandbox, sub-agents and MCP."""

from .sandbox import Sandbox, SandboxOptions, sandbox_problem
from .shell import Completed, run_command, stop_commands
from .workspace import Workspace, WorkspaceOptions, WorkspaceSetting

__all__ = [
    "Completed",
    "Sandbox",
    "SandboxOptions",
    "Workspace",
    "WorkspaceOptions",
    "WorkspaceSetting",
    "run_command",
    "sandbox_problem",
    "stop_commands",
]
