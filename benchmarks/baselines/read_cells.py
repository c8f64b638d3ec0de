"""FILE: takes the cells of a CSV file or a workbook from the library, and prints how many rows it has."""

import csv
import sys

if __name__ == "__main__":
    if sys.argv[1].endswith(".csv"):
        with open(sys.argv[1], encoding="utf-8", newline="") as file:
            print(sum(1 for _ in csv.reader(file)))
    else:
        from python_calamine import CalamineWorkbook

        print(sum(1 for _ in CalamineWorkbook.from_path(sys.argv[1]).get_sheet_by_index(0).iter_rows()))
