"""URL FILE create|match: ten threads of httpx that keep no ledger. Prints how many records were written."""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from benchmarks.baselines.zoho import AT_ONCE, PER_REQUEST, Zoho, read_leads

if __name__ == "__main__":
    url, path, mode = sys.argv[1:]
    leads = read_leads(path)
    batches = iter(lambda: list(islice(leads, PER_REQUEST)), [])
    with ThreadPoolExecutor(AT_ONCE) as threads:
        print(sum(threads.map(Zoho(url, mode == "match").write, batches)))
