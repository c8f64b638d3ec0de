name: S&P 500 companies
connection: crm
# One request at a time, so that the same one always loses its answer.
concurrency: 1
modules:
  - module: Accounts
    # With no match rule and no unique field, only the ledger stands between a lost answer and duplicates.
    fields:
      Account_Name: Security
      Ticker_Symbol: Symbol
      Account_Number: CIK
      Account_Site: Headquarters Location
      Description: GICS Sub-Industry
      Customer_Since: Date added
      Founded: Founded
