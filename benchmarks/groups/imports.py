"""Imports with no CRM latency.

Leads go into an empty Zoho sandbox, which shares the machine. The command line and both baselines are timed
as whole commands. HTTP and the client are timed from the upload to settlement, against a server that is
already up. The script reads the CSV and every answer, on ten threads. dlt sends through the same code, at the
better of its default and tuned settings. To match, all three search by e-mail, update the half that is found
and create the rest. Small files take the best of three turns, and large ones are run once.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from api.client import Client
from benchmarks.data import People, count_stale, leads, refuse_junk, seed_half
from benchmarks.lab import Lab
from benchmarks.lines import Line, at_least, growth, rate
from benchmarks.site import ENGINES, Site, expect_records, expect_results, settled, start_import
from benchmarks.timing import expect, in_turns, run_baseline
from tests.support.sandbox import sandbox_process

Way = Callable[[Site, Path, Path, People], float]


@dataclass(frozen=True)
class Case:
    name: str
    people: People
    match: bool = False
    # The module already holds an earlier import of as many other rows.
    history: bool = False


def by_command(site: Site, setup: Path, file: Path, people: People) -> float:
    return site.run(setup, file, people.results).seconds


def over_http(site: Site, setup: Path, file: Path, people: People) -> float:
    with site.serving() as http:
        started = time.perf_counter()
        expect_results(settled(http, start_import(http, setup, file)), people.results)
        return time.perf_counter() - started


def by_client(site: Site, setup: Path, file: Path, people: People) -> float:
    with site.serving() as http, Client(str(http.base_url.join("/")), site.token) as client:
        started = time.perf_counter()
        run = client.wait(client.start(client.create_import(setup, file)["id"]), timeout=900)
        expect_results(run, people.results)
        return time.perf_counter() - started


COMMAND: dict[str, Way] = {"command line": by_command}
EVERY_WAY = COMMAND | {"HTTP": over_http, "client": by_client}


def measure(lab: Lab) -> Iterator[Line]:
    small, large = People(lab.size(1000)), People(lab.size(200_000))
    cases = lab.each(
        (Case("Create", small), EVERY_WAY),
        (Case("Create", large), EVERY_WAY),
        (Case("Second import", large, history=True), COMMAND),
        (Case("Wide", replace(large, wide=True)), COMMAND),
        (Case("30% failing", replace(large, failing=True)), COMMAND),
        (Case("Match", large, match=True), COMMAND),
    )
    baselines: dict[Case, dict[str, float]] = {}
    for case, ways in cases:
        # A baseline keeps no history, so a second import is to it what a first is.
        alike = Case("", case.people, case.match)
        trials = {} if alike in baselines else _baseline_trials(lab, alike)
        ours = {
            f"{name}, {ENGINES[engine]}": partial(_ours, lab, case, way, engine)
            for name, way in lab.each(*ways.items())
            for engine in lab.engines
        }
        seconds = in_turns({**trials, **ours}, lab.scale.repeats if case.people == small else 1)
        theirs = baselines.setdefault(alike, {name: seconds[name] for name in trials})
        for name, trial in ours.items():
            work = f"{case.name}, {case.people.rows:,} rows, {name}"
            yield from _compared(work, case.people.rows, seconds[name], theirs)
            if case.people.rows == large.rows and name == next(iter(ours)):
                tenth = replace(case, people=replace(case.people, rows=large.rows // 10))
                yield growth(work, seconds[name], _ours(lab, tenth, *trial.args[2:]))


def _compared(work: str, rows: int, seconds: float, theirs: dict[str, float]) -> Iterator[Line]:
    ours = rate(rows, seconds)
    yield Line(work, ours, "bare script", rate(rows, theirs["bare script"]), at_least(0.5))
    dlt = min((name for name in theirs if name.startswith("dlt")), key=theirs.__getitem__)
    yield Line(work, ours, dlt, rate(rows, theirs[dlt]), at_least(2))


def _baseline_trials(lab: Lab, case: Case) -> dict[str, Callable[[], float]]:
    return {"bare script": partial(_baseline, lab, case, "bare_script")} | {
        f"dlt, {each}": partial(_baseline, lab, case, "dlt_sink", each)
        for each in lab.each("default", "tuned")
    }


def _baseline(lab: Lab, case: Case, script: str, *settings: str) -> float:
    with sandbox_process() as (url, crm), _checked(lab, case, crm):
        mode = "match" if case.match else "create"
        finished = run_baseline(script, url, lab.csv(case.people), mode, *settings)
        expect(f"Records that {script} saw written", finished.json, case.people.results["Written"])
    return finished.seconds


def _ours(lab: Lab, case: Case, way: Way, engine: str) -> float:
    people = case.people
    setup = lab.setup(leads(people, match="Email") if case.match else leads(people))
    with lab.site_with_crm(engine) as (site, crm), _checked(lab, case, crm):
        if case.history:
            site.run(setup, lab.csv(replace(people, seed=2)), people.results)
        return way(site, setup, lab.csv(people), people)


@contextmanager
def _checked(lab: Lab, case: Case, crm: Any) -> Iterator[None]:
    """Make the sandbox ready for a case, and afterwards see that it holds what it should."""
    if case.people.failing:
        refuse_junk(crm)
    if case.match:
        seed_half(crm, lab.csv(case.people), "Leads", "Email", "Last_Name")
    yield
    expect_records(crm, Leads=case.people.results["Written"] * (2 if case.history else 1))
    if case.match:
        expect("Records that were not updated", count_stale(crm, "Leads", "Last_Name"), 0)
