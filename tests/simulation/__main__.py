"""Play many seeds: python -m tests.simulation --seeds 10000. Or tell one in full: --seed 17."""

import argparse
import sys
import time
import traceback
from collections import Counter

from tests.simulation.story import Story


def play(seeds):
    fired, targets, failed, began = Counter(), Counter(), [], time.process_time()
    for seed in seeds:
        story = Story(seed)
        try:
            story.play()
        except Exception as error:
            failed.append(seed)
            print(f"Seed {seed} fails on {story.scenario.target}: {error!r:.300}", flush=True)
        fired += story.world.fired
        targets[story.scenario.target] += 1
    for name, count in (*targets.most_common(), *fired.most_common()):
        print(f"{count:8,}  {name}")
    print(f"{len(failed)} of {len(seeds):,} seeds failed, in {time.process_time() - began:.0f} s of CPU.")
    return bool(failed)


def tell(seed):
    story, failure = Story(seed), None
    try:
        story.play()
    except Exception:
        failure = traceback.format_exc()
    print(story.world.crm.setup(), *story.scenario.existing, sep="\n")
    for file in story.scenario.files:
        print(
            *((number, *row.values()) for number, row in [(1, {n: n for n in file.rows[0]}), *file.numbered]),
            sep="\n",
        )
    for at, topic, fields in story.auditor.history() if story.auditor.newest() else ():
        print(f"{at % 10_000:.3f}", topic, *(f"{k}={v}" for k, v in fields.items() if v and k != "steps"))
    print(dict(story.world.fired), failure or "The promises hold.", sep="\n")
    return bool(failure)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200, help="how many to play")
    parser.add_argument("--first", type=int, default=0, help="the seed to start from")
    parser.add_argument("--seed", type=int, help="print this seed's setup, files and events")
    given = parser.parse_args()
    many = range(given.first, given.first + given.seeds)
    sys.exit(play(many) if given.seed is None else tell(given.seed))
