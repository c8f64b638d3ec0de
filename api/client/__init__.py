"""A client of the HTTP API, for polling and for reporting. It needs only httpx."""

from api.client.client import Client
from api.client.documents import Import, JournalEntry, Row, Run
from api.client.errors import Cancelled, ClientError, HoldLost, NotSettled, Problem, Unreachable
from api.client.report import Report

__all__ = [
    "Cancelled",
    "Client",
    "ClientError",
    "HoldLost",
    "Import",
    "JournalEntry",
    "NotSettled",
    "Problem",
    "Report",
    "Row",
    "Run",
    "Unreachable",
]
