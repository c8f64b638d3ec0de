"""An outside runner that speaks plain HTTP, as someone with curl would."""

import csv
import io
from itertools import count

from tests.support.imports import upload


class Reporter:
    def __init__(self, client, path, **body):
        response = client.post(path, json=body if path.endswith("/again") else {"runner": "external"} | body)
        assert response.status_code == 202, response.text
        self.client, self.path, self.started = client, response.headers["Location"], response.json()
        self.id, self.import_path = self.started["id"], self.path.rpartition("/runs/")[0]
        self.headers = {"Rowledger-Hold": self.started["hold"]}
        self._ids = count(1)

    @classmethod
    def bare(cls, client, file=None, **body):
        """On a new import with no setup."""
        parts = {"file": ("rows.csv", upload(file).data)} if file else {"name": (None, "A job")}
        response = client.post("imports", files=parts)
        assert response.status_code == 201, response.text
        return cls(client, f"{response.headers['Location']}/runs", **body)

    def next(self, kind):
        return Reporter(self.client, f"{self.path}/{kind}")

    def post(self, route, **body):
        return self.client.post(f"{self.path}/{route}", json=body, headers=self.headers)

    def offer(self, *entries, id=None):
        return self.post("events", id=next(self._ids) if id is None else id, entries=entries)

    def send(self, *entries, id=None):
        response = self.offer(*entries, id=id)
        assert response.status_code == 200, response.text
        return response.json()

    def put(self, name, content, **params):
        return self.client.put(
            f"{self.path}/outputs/{name}", content=content, params=params, headers=self.headers
        )

    def close(self, final=True, **body):
        return self.client.ok(
            "POST", f"{self.path}/close", json={"final": final} | body, headers=self.headers
        )

    def get(self, route="", **params):
        return self.client.ok("GET", f"{self.path}/{route}".rstrip("/"), params=params)

    def table(self, route):
        return table_of(self.client.get(f"{self.path}/{route}"))

    def results(self):
        return {row["row"]: row["result"] for row in self.get("rows")["rows"]}

    def summaries(self):
        return [step["summary"] for step in self.get("steps")["steps"]]


def table_of(response):
    assert response.status_code == 200, response.text
    return list(csv.reader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))


def attempt(row, **more):
    return {"type": "attempt", "row": row} | more


def answer(row, outcome="created", **more):
    return {"type": "answer", "row": row, "outcome": outcome} | more


def outcome(row, outcome, **more):
    return {"type": "outcome", "row": row, "outcome": outcome} | more


def step(key, state="done", **counts):
    return {"type": "step", "key": key, "state": state, "counts": counts}


def counter(name, add=1):
    return {"type": "counter", "name": name, "add": add}


def log(name, **values):
    return {"type": "log", "name": name, "values": values}
