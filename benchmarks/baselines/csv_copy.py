"""FILE COPY: from csv.reader to csv.writer."""

import csv
import sys

if __name__ == "__main__":
    with (
        open(sys.argv[1], encoding="utf-8-sig", newline="") as original,
        open(sys.argv[2], "w", encoding="utf-8-sig", newline="") as copy,
    ):
        csv.writer(copy).writerows(csv.reader(original))
