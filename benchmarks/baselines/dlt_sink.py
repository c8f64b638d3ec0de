"""URL FILE create|match default|tuned: dlt with a custom sink. Prints how many records were written."""

import os
import sys
from itertools import islice
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.baselines.zoho import AT_ONCE, PER_REQUEST, Lead, Zoho, read_leads

# dlt works on whole files in parallel, so tuning it means cutting its one file into many.
_TUNED = {
    "DATA_WRITER__FILE_MAX_ITEMS": "5000",
    "NORMALIZE__WORKERS": str(os.cpu_count()),
    "LOAD__WORKERS": str(AT_ONCE),
}


def load(zoho: Zoho, path: str, folder: str) -> int:
    # Imported here, once the environment has turned its telemetry off.
    import dlt

    written = []

    def sink(leads: list[Lead], table: Any) -> None:
        written.append(zoho.write(leads))

    leads = read_leads(path)
    pages = iter(lambda: list(islice(leads, 1000)), [])
    pipeline = dlt.pipeline("leads", folder, destination=dlt.destination(sink, batch_size=PER_REQUEST)())
    # Left to itself, dlt would parse these times, only for the sink to write them out as text again.
    pipeline.run(pages, table_name="Leads", columns={"Last_Contacted": {"data_type": "text"}})
    return sum(written)


if __name__ == "__main__":
    url, path, mode, settings = sys.argv[1:]
    with TemporaryDirectory() as folder:
        os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": folder}
        os.environ |= _TUNED if settings == "tuned" else {}
        print(load(Zoho(url, mode == "match"), path, folder))
