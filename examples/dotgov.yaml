# Parents and linked children: an account for each agency, and one under it for each of its bureaus.
#   rowledger run examples/dotgov.yaml examples/dotgov-agencies-and-subs.csv --results results.csv
name: Federal agencies and bureaus
connection: crm
modules:
  - module: Accounts
    name: Agency
    # An agency is on many rows, and becomes one record.
    match: {by: [Account_Name, Account_Site], found: use, missing: create}
    fields:
      Account_Name: Agency
      Account_Site: {value: Agency}
  - module: Accounts
    name: Bureau
    when: Bureau != ""
    # Several agencies have a bureau of the same name, so its parent is part of the match.
    match: {by: [Account_Name, Parent_Account], found: use, missing: create}
    fields:
      Account_Name: Bureau
      Account_Site: {value: Bureau}
      Parent_Account: {link: Agency}
