import pytest

from tests.support.tables import read

TABLE = "Name;City;Amount\nAcme;Paris;1.000,50\nBeta;Lyon;20\nGamma;Nice;3\n"


@pytest.mark.parametrize(
    ("closing", "totals"),
    [
        ("Total;;1.023,50", [5]),
        ("Grand total:;;999", [5]),
        (";Summe;1023,5", [5]),
        ("Total;EUR;1023,5", [5]),
        (";;1.023,50", [5]),
        ("Total (3 records);;", [5]),
        ("Subtotal;;1023,5\n\nTotal;;1023,5", [5, 7]),
        ("Total;;1023,5\n\nConfidential\nExported in March", [5, 7, 8]),
    ],
)
def test_a_closing_row_of_totals_is_reported_and_kept(closing, totals):
    layout, rows = read(TABLE + closing)
    assert layout.totals_rows == totals
    assert set(totals) <= set(rows)


@pytest.mark.parametrize(
    "closing",
    [
        "Total;Paris;500",
        "Total;Paris;",
        "Total Energies;;",
        "Delta;;1023,5",
        ";;5000",
        "Total;;\nDelta;Metz;1",
    ],
)
def test_a_record_is_not_taken_for_totals(closing):
    assert read(TABLE + closing).layout.totals_rows == []


def test_a_full_row_labelled_total_counts_only_if_it_adds_up():
    table = "Name,Amount\n" + "Acme,2\n" * 1000
    assert read(table + "Total,2000").layout.totals_rows == [1002]
    assert read(table + "Total,2001").layout.totals_rows == []


def test_sums_give_away_a_label_in_any_language():
    assert read("Name,City,Amount\n" + "Acme,Turku,2\n" * 6 + "Yhteensä,,12").layout.totals_rows == [8]


def test_a_running_number_that_happens_to_add_up_is_no_sum():
    assert read("No,Name,City\n1,Acme,Lyon\n2,Beta,Nice\n3,Total,Paris").layout.totals_rows == []


@pytest.mark.parametrize(
    ("middle", "totals"),
    [
        ("Subtotal;;999", [5]),
        ("East Total;;1.023,50", [5]),
        (";Summe Nord;1023,5", [5]),
        ("East Total;;1023,5\nDelta;Metz;4\nWest Total;;4\nFrance Total;;1027,5", [5, 7, 8]),
        ("Total Energies;;500", []),
        ("Total;Paris;500", []),
        ("Total Gym;;0", []),
    ],
)
def test_a_subtotal_inside_the_table_is_told_from_a_record(middle, totals):
    assert read(f"{TABLE}{middle}\nOmega;Metz;1\nZeta;Lille;7").layout.totals_rows == totals


def test_subtotals_add_up_across_chunks():
    group = "Acme,2\n" * 700 + "Region Total,1400\n"
    assert read(f"Name,Amount\n{group}{group}Total,2800").layout.totals_rows == [702, 1403, 1404]


@pytest.mark.parametrize("header", ["Name;City;Amount", '\ufeff"NAME";"City ";"Amount"'])
def test_the_header_of_a_second_file_joined_on_is_no_record(header):
    layout, _ = read(f"{TABLE}{header}\nName;Metz;Amount")
    assert layout.repeated_headers == [5]
