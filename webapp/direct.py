"""Plain SQL for the few statements that every single call or every job makes.

The ORM takes about a millisecond to build a query, which is several times what running one of
these takes, and a photo makes dozens.
"""

from datetime import datetime
from typing import Any

from django.db import connection
from django.db.models import Model


def first[Row: Model](table: type[Row], clauses: str, *values: Any, more: str = "") -> Row | None:
    """`clauses` follow `FROM table AS own`. Each of the columns in `more` becomes an attribute."""
    return next(iter(every(table, f"{clauses} LIMIT 1", *values, more=more)), None)


def every[Row: Model](table: type[Row], clauses: str, *values: Any, more: str = "") -> list[Row]:
    sql = f"SELECT own.*{more and ', '}{more} FROM {table._meta.db_table} AS own {clauses}"
    return list(table._base_manager.raw(sql, _stored(values)))


def count(table: type[Model], clauses: str, *values: Any) -> int:
    rows = f"SELECT 1 FROM {table._meta.db_table} {clauses}"
    return column(f"SELECT count(*) FROM ({rows}) AS counted", *values)[0]


def column(sql: str, *values: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, _stored(values))
        return [row[0] for row in cursor.fetchall()]


def swap(row: Model, expected: dict[str, Any], changes: dict[str, Any]) -> bool:
    """Change a row and its object, unless the row no longer has the expected values."""

    def terms(values: dict[str, Any]) -> tuple[list[str], list[Any]]:
        fields: list[Any] = [row._meta.get_field(name) for name in values]
        stored = [each.get_db_prep_save(values[each.attname], connection) for each in fields]
        return [f'"{each.column}" = %s' for each in fields], stored

    (sets, new), (conditions, old) = terms(changes), terms({"id": row.pk} | expected)
    sql = f"UPDATE {row._meta.db_table} SET {', '.join(sets)} WHERE {' AND '.join(conditions)}"
    with connection.cursor() as cursor:
        cursor.execute(sql, [*new, *old])
        if not cursor.rowcount:
            return False
    for name, value in changes.items():
        setattr(row, name, value)
    return True


def _stored(values: tuple[Any, ...]) -> list[Any]:
    adapt = connection.ops.adapt_datetimefield_value
    return [adapt(each) if isinstance(each, datetime) else each for each in values]
