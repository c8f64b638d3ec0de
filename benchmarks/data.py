"""Seeded files of made-up people. Their headers are Zoho's names for the fields of a lead."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import xlsxwriter  # type: ignore[import-untyped]

REFUSED_STATUS = "Junk Lead"
ROWS_A_COMPANY = 10
_STATUSES = ("Contacted", "Not Contacted", "Pre-Qualified", "Contact in Future")
_SOURCES = ("Cold Call", "Partner", "Trade Show", "Web Download", "Chat")
_INDUSTRIES = ("Consulting", "Education", "Manufacturing", "Real Estate", "Technology")
_SYLLABLES = [
    first + second for first in "bdfghklmnprstvz" for second in ("a", "e", "i", "o", "u", "an", "or")
]


@cache
def _words() -> list[str]:
    dice = Random(0)
    return ["".join(dice.choices(_SYLLABLES, k=dice.randint(2, 4))) for _ in range(50_000)]


def _name(dice: Random) -> str:
    return dice.choice(_words()).title()


def _phone(dice: Random) -> str:
    return f"+1 {dice.randrange(200, 1000)} 555 {dice.randrange(10_000):04}"


def _time(dice: Random) -> str:
    return f"2025-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}T{dice.randrange(24):02}:30:00+00:00"


_NARROW: dict[str, Callable[[Random], str]] = {
    "Last_Name": _name,
    "First_Name": lambda dice: _name(dice) + dice.choice(("", "", "", "é", "ø")),
    "Phone": _phone,
    "City": _name,
    "Annual_Revenue": lambda dice: f"{dice.randrange(10**7)}.{dice.randrange(100):02}",
}
_WIDE = _NARROW | {
    "Designation": _name,
    "Mobile": _phone,
    "Fax": _phone,
    "Secondary_Email": lambda dice: f"{dice.choice(_words())}@example.test",
    "Email_Opt_Out": lambda dice: dice.choice(("true", "false")),
    "Lead_Source": lambda dice: dice.choice(_SOURCES),
    "Industry": lambda dice: dice.choice(_INDUSTRIES),
    "No_of_Employees": lambda dice: str(dice.randint(1, 5000)),
    "Website": lambda dice: f"https://{dice.choice(_words())}.example.test",
    "Skype_ID": lambda dice: dice.choice(("", dice.choice(_words()))),
    "Twitter": lambda dice: dice.choice(("", dice.choice(_words()))),
    "Street": lambda dice: f"{dice.randint(1, 999)} {_name(dice)} Street, Unit {dice.randint(1, 40)}",
    "State": _name,
    "Zip_Code": lambda dice: f"{dice.randrange(100_000):05}",
    "Country": lambda dice: dice.choice(("France", "India", "Brazil", "Canada")),
    "Last_Contacted": _time,
    "Description": lambda dice: " ".join(dice.choices(_words(), k=dice.randint(3, 15))),
}


@dataclass(frozen=True)
class People:
    """8 columns, or 25 if wide. Each has an e-mail address of their own, and ten share a company."""

    rows: int
    wide: bool = False
    # Three in ten have the status that `refuse_junk` turns away.
    failing: bool = False
    seed: int = 1

    @property
    def headers(self) -> list[str]:
        return ["Email", "Company", "Lead_Status", *(_WIDE if self.wide else _NARROW)]

    @property
    def fields(self) -> dict[str, Any]:
        return {name: name for name in self.headers}

    @property
    def failures(self) -> int:
        return self.rows * 3 // 10 if self.failing else 0

    @property
    def companies(self) -> list[str]:
        words = _words()
        return [
            f"{words[n % len(words)].title()} {n} Ltd" for n in range(max(self.rows // ROWS_A_COMPANY, 1))
        ]

    @property
    def results(self) -> dict[str, int]:
        return {"Written": self.rows - self.failures} | ({"Failed": self.failures} if self.failing else {})

    def lines(self) -> Iterator[list[str]]:
        dice, makers = Random(self.seed), (_WIDE if self.wide else _NARROW).values()
        refused = set(dice.sample(range(self.rows), self.failures))
        companies = self.companies * ROWS_A_COMPANY
        dice.shuffle(companies)
        for number in range(self.rows):
            email = f"{dice.choice(_words())}.{number}@s{self.seed}.example.test"
            status = REFUSED_STATUS if number in refused else dice.choice(_STATUSES)
            yield [email, companies[number % len(companies)], status, *(make(dice) for make in makers)]

    def write_csv(self, path: Path) -> Path:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerow(self.headers)
            csv.writer(file).writerows(self.lines())
        return path

    def write_workbook(self, path: Path) -> Path:
        """With shared strings and numeric cells, as a spreadsheet saves it."""
        with xlsxwriter.Workbook(path, {"strings_to_urls": False}) as workbook:
            sheet, money = workbook.add_worksheet(), self.headers.index("Annual_Revenue")
            sheet.write_row(0, 0, self.headers)
            for row, cells in enumerate(self.lines(), 1):
                sheet.write_row(row, 0, [*cells[:money], float(cells[money]), *cells[money + 1 :]])
        return path


def leads(people: People, **rules: object) -> dict[str, Any]:
    return {"module": "Leads", "fields": people.fields, **rules}


def refuse_junk(crm: Any) -> None:
    crm.add_rule(module="Leads", field="Lead_Status", message="No junk leads.", refuses=[REFUSED_STATUS])


def seed_half(crm: Any, file: Path, module: str, email: str, surname: str) -> None:
    """Give the sandbox a record for every second row, with a surname that an update will replace."""
    with file.open(encoding="utf-8", newline="") as text:
        records = [{email: row[0], surname: "Stale"} for row in islice(csv.reader(text), 1, None, 2)]
    crm.seed(module=module, records=records, age=3600)


def count_stale(crm: Any, module: str, surname: str) -> int:
    return sum(record[surname] == "Stale" for record in crm.records(module))


def count_rows(file: Path) -> int:
    with file.open(encoding="utf-8-sig", newline="") as text:
        return sum(1 for _ in csv.reader(text)) - 1
