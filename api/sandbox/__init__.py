"""Stand-in CRMs, built from each vendor's public documentation. They share no code with the connectors."""

from api.sandbox.core import Sandbox
from api.sandbox.kinds import KINDS, make_sandbox
from api.sandbox.server import serve, serving

__all__ = ["KINDS", "Sandbox", "make_sandbox", "serve", "serving"]
