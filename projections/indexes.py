"""The indexes that commit with each append."""

from domain.ledger.application import Index
from projections.import_index import ImportIndex
from projections.marks import MarksCheckpoint

INDEXES: list[Index] = [ImportIndex(), MarksCheckpoint()]
