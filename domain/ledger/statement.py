"""The statements of every append, which cost several times less when the driver is given them directly."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from sqlalchemy import Connection, Select, TextClause, UpdateBase
from sqlalchemy.exc import DBAPIError

Parameters: TypeAlias = Mapping[str, str | int | float | bytes]


class Statement:
    """Written in SQLAlchemy and compiled once. Its values are of types that need no converting."""

    def __init__(self, clause: Select[*tuple[Any, ...]] | UpdateBase | TextClause) -> None:
        self.clause = clause
        self._selects = isinstance(clause, Select)
        self._sql: dict[str, str] = {}

    def run(self, connection: Connection, each: Sequence[Parameters]) -> list[Any]:
        """Once for each set of parameters. Gives the rows that it selects."""
        dialect = connection.dialect
        if (sql := self._sql.get(dialect.name)) is None:
            by_name = type(dialect)(paramstyle="named") if dialect.positional else dialect  # type: ignore[call-arg]
            sql = self._sql[dialect.name] = str(self.clause.compile(dialect=by_name))
        driver: Any = connection.connection.driver_connection
        try:
            if len(each) > 1:
                driver.cursor().executemany(sql, each)
                return []
            cursor = driver.execute(sql, each[0])
            return cursor.fetchall() if self._selects else []
        except dialect.loaded_dbapi.Error as error:
            raise DBAPIError.instance(
                sql, None, error, dialect.loaded_dbapi.Error, dialect=dialect
            ) from error
