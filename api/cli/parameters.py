"""From a handler's annotated signature to Click's parameters."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import UnionType
from typing import Any, cast, get_args, get_origin

import click

# What stands beside a type in `Annotated`. It is given the parameter's name, and what the signature says.
Declaration = Callable[..., click.Parameter]


def flag(help: str, *names: str) -> Declaration:
    return partial(_option, names, help=help, is_flag=True)


def option(metavar: str, help: str, *names: str, **traits: Any) -> Declaration:
    return partial(_option, names, metavar=f"<{metavar}>", help=help, show_default=True, **traits)


def argument(metavar: str, help: str) -> Declaration:
    return partial(_argument, metavar=metavar, help=help)


def parameters_of(handler: Callable[..., object]) -> list[click.Parameter]:
    """All but the first, which is the invocation."""
    _, *own = inspect.signature(handler).parameters.values()
    return list(map(_parameter, own))


def _parameter(written: inspect.Parameter) -> click.Parameter:
    annotation, declare = cast(tuple[Any, Declaration], get_args(written.annotation))
    # Of `int | None` and `Sequence[int]`, Click is to read an int.
    kind = get_args(annotation)[0] if get_origin(annotation) in (UnionType, Sequence) else annotation
    return declare(
        written.name,
        click.Path(path_type=Path) if kind is Path else kind,
        many=get_origin(annotation) is Sequence,
        **({"required": True} if written.default is written.empty else {"default": written.default}),
    )


def _option(names: Sequence[str], name: str, kind: Any, *, many: bool, **traits: Any) -> click.Option:
    spellings = names or [f"--{name.replace('_', '-')}"]
    return click.Option([name, *spellings], multiple=many, **{"type": kind} | traits)


def _argument(name: str, kind: Any, *, many: bool, **traits: Any) -> click.Argument:
    return click.Argument([name], type=kind, nargs=-1 if many else 1, **traits)
