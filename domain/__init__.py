"""Events, rules and the one fold. Pure, except for `domain.ledger`."""
