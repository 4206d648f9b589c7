"""Reads Prometheus's text format."""

import re

_SERIES = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Metrics:
    def __init__(self, text: str) -> None:
        self._series = [(name, dict(_LABEL.findall(labels)), float(value))
                        for name, labels, value in _SERIES.findall(text)]

    def values(self, name: str, /, **labels: object) -> list[float]:
        wanted = {key: str(value) for key, value in labels.items()}.items()
        return [value for found, has, value in self._series
                if found == name and wanted <= has.items()]

    def total(self, name: str, /, **labels: object) -> float | None:
        """The sum of the series that have the labels, or None if there is none."""
        values = self.values(name, **labels)
        return round(sum(values), 6) if values else None
