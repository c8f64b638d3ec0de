"""Changing the master key, wherever it is kept."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from api.bootstrap import master_key_file
from api.cli.invocation import Invocation
from api.cli.paths import write_file
from domain.errors import BadInput

_VARIABLE = "ROWLEDGER_NEW_MASTER_KEY"
_SHORTEST = 16


@dataclass(frozen=True)
class Rotated:
    # How many keys the new master key now wraps.
    keys: int
    key_file: str | None


def rotate(cli: Invocation, *, yes: bool) -> None:
    keyring, path = cli.ledger.keyring, master_key_file(cli.settings)
    cli.confirm("Servers and workers that have the old key will stop working. Change it?", yes=yes)
    if path is None:
        rotated = Rotated(keyring.rotate(_given_key(cli)), None)
        remedy = "Set ROWLEDGER_MASTER_KEY to the new key wherever Rowledger runs."
    else:
        rotated = Rotated(_rotate_file(cli, path), str(path))
        remedy = f"The new key is in {path}: back it up."
    cli.show(rotated, f"Changed the master key. {remedy} Keep the old one for older backups.")


def _given_key(cli: Invocation) -> str:
    key = os.environ.get(_VARIABLE, "")
    if not key and cli.at_terminal:
        key = cli.ask("New master key", secret=True)
        if key != cli.ask("The same again", secret=True):
            raise BadInput("BAD_SETTING", "The two keys differ. Nothing was changed.")
    if len(key) < _SHORTEST or not key.isprintable():
        raise BadInput(
            "BAD_SETTING", f"Set {_VARIABLE} to a random secret of {_SHORTEST} characters or more."
        )
    return key


def _rotate_file(cli: Invocation, path: Path) -> int:
    # On disk before the database needs it, so that a crash in between loses nothing.
    key, successor = secrets.token_urlsafe(32), path.with_suffix(".next")
    successor.touch(mode=0o600)
    write_file(successor, [key.encode()])
    keys = cli.ledger.keyring.rotate(key)
    successor.replace(path)
    return keys
