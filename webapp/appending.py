"""Rows that are added and never changed. They go only with their photo or project."""

from typing import Any, NoReturn

from django.db import models


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("These rows are append-only.")


class _Rows(models.QuerySet):
    update = delete = _refuse


class AppendOnly(models.Model):
    objects = _Rows.as_manager()

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        options["force_insert"] = True
        super().save(**options)

    delete = _refuse
