"""What a command may see and do: its environment, and the program that confines it."""

import os
import shlex
import shutil
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationInfo, model_validator

from ..checkpoints import path_outside
from ..core.config.values import Location, Options, word
from ..core.errors import SettingsError
from ..core.secrets import redact
from .bubblewrap import bubblewrap_arguments, bubblewrap_fault
from .environments import python_variables

_TOOLCHAINS = ("JAVA_HOME", "GOROOT", "CONDA_PREFIX", "PYENV_VERSION")
_INHERITED = ("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", *_TOOLCHAINS)
_INHERITED_OUTSIDE = ("HOME", "TMPDIR", "XDG_RUNTIME_DIR", "DOCKER_HOST", "DOCKER_CONTEXT")
_INHERITED_ONLINE = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


def _words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _network(value: Any) -> Any:
    if word(value) == "review":
        return "review"
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValueError:
        raise ValueError("expected true, false or review") from None


_Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_Value = Annotated[str, BeforeValidator(_text, json_schema_input_type=str | float | bool)]


class SandboxOptions(Options):
    """How the agent's commands are confined."""

    network: Annotated[bool | Literal["review"], BeforeValidator(_network)] = False
    """Let commands reach the network. With `review`, a command may ask for it, and is then reviewed first."""
    readable: Annotated[
        tuple[Location, ...], BeforeValidator(_listed, json_schema_input_type=list[str] | str)
    ] = ()
    """More files and folders that commands may read, such as a toolchain in your home."""
    env: dict[_Name, _Value] | list[_Name] = Field(default={})
    """Variables to set for commands, or the names of those to pass on from the environment."""
    wrapper: Annotated[tuple[str, ...], BeforeValidator(_words, json_schema_input_type=list[str] | str)] = ()
    """Used in place of bubblewrap. `sh -c COMMAND` is appended, and `{workspace}` is filled in."""

    @model_validator(mode="after")
    def _can_review(self) -> Self:
        if self.wrapper and self.network == "review":
            raise ValueError("a wrapper sets the network for all commands. Leave out it or `network: review`")
        return self


class _ForCommand(SandboxOptions):
    read_only: list[str]


_Sandbox = Literal["auto", "none"] | SandboxOptions


def _sandbox(value: Any, info: ValidationInfo) -> Any:
    # Chosen by hand, as a union would report one error for each of its members.
    if isinstance(value, dict | SandboxOptions):
        return SandboxOptions.model_validate(value, context=info.context)
    if word(value) not in ("auto", "none"):
        raise ValueError("expected auto, none, or a mapping of network, readable, env and wrapper")
    return word(value)


Sandbox = Annotated[_Sandbox, BeforeValidator(_sandbox)]


def _options(sandbox: Sandbox) -> SandboxOptions:
    return sandbox if isinstance(sandbox, SandboxOptions) else SandboxOptions()


def uses_bubblewrap(sandbox: Sandbox) -> bool:
    return sandbox != "none" and not _options(sandbox).wrapper


def for_command(sandbox: Sandbox, read_only: list[str], network: bool = False) -> Sandbox:
    """The sandbox for one command: with these paths read-only, and with the network if it may have it."""
    if not uses_bubblewrap(sandbox):
        return sandbox
    options: dict[str, Any] = dict(_options(sandbox)) | ({"network": True} if network else {})
    return _ForCommand(**options, read_only=read_only)


def asks_for_network(sandbox: Sandbox) -> bool:
    return uses_bubblewrap(sandbox) and _options(sandbox).network == "review"


def is_sealed(sandbox: Sandbox) -> bool:
    """Whether a command can change nothing but the workspace, unless it asks for the network."""
    return uses_bubblewrap(sandbox) and _options(sandbox).network is not True


def _bwrap(folder: Path | None) -> str | None:
    return shutil.which("bwrap", path=path_outside(folder and folder.resolve()))


def sandbox_problem(sandbox: Sandbox, folder: Path | None = None) -> str | None:
    """Why commands cannot be confined as asked, and the fix. Runs no program from inside `folder`."""
    if not (uses_bubblewrap(sandbox) and (fault := bubblewrap_fault(_bwrap(folder)))):
        return None
    return (
        f"Commands cannot be confined: {fault}. Install bubblewrap (Linux) and allow it user namespaces, "
        "set `sandbox: {wrapper: ...}` to a command that confines them, "
        "or set `sandbox: none` to run them with all your rights."
    )


def command_line(command: str, folder: Path, sandbox: Sandbox) -> list[str]:
    if problem := sandbox_problem(sandbox, folder):
        raise SettingsError(problem)
    options = _options(sandbox)
    if options.wrapper:
        return [*(part.replace("{workspace}", str(folder)) for part in options.wrapper), "sh", "-c", command]
    shell = [shutil.which("bash", path=os.defpath) or "sh", "-c", command]
    if sandbox == "none":
        return shell
    # Set inside, since this PATH leads into the workspace. The user's own stay out of `ps`.
    inside = [part for pair in _variables(folder, sandbox).items() for part in ("--setenv", *pair)]
    read_only = [folder / path for path in options.read_only] if isinstance(options, _ForCommand) else []
    mounts = bubblewrap_arguments(folder, options.readable, options.network is True, read_only)
    return [str(_bwrap(folder)), *mounts, *inside, "--", *shell]


def environment(folder: Path, sandbox: Sandbox) -> dict[str, str]:
    """The variables to start `command_line` with."""
    path = {"PATH": path_outside(folder)}
    if uses_bubblewrap(sandbox):
        return path | _chosen(sandbox)
    return _variables(folder, sandbox) | (path if _options(sandbox).wrapper else {}) | _chosen(sandbox)


def _chosen(sandbox: Sandbox) -> dict[str, str]:
    env = _options(sandbox).env
    return env if isinstance(env, dict) else {name: os.environ[name] for name in env if name in os.environ}


def _variables(folder: Path, sandbox: Sandbox) -> dict[str, str]:
    names = _INHERITED + _INHERITED_ONLINE + (() if uses_bubblewrap(sandbox) else _INHERITED_OUTSIDE)
    inherited = {name: value for name in names if (value := os.environ.get(name)) and redact(value) == value}
    variables = {
        "HOME": "/tmp",
        **python_variables(folder),
        "TERM": "dumb",
        "NO_COLOR": "1",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",  # in the sandbox, the workspace is a mount of its own
        "PYTHONUNBUFFERED": "1",  # so that a command that times out has said how far it got
        "PYTHONDONTWRITEBYTECODE": "1",  # a .pyc would mask an edit of equal size in the same second
    }
    return {name: value for name, value in (variables | inherited).items() if name not in _chosen(sandbox)}
