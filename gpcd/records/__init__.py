"""Run folders: claiming, writing, finding and reading them."""

from gpcd.records.record import read_record

__all__ = ["read_record"]
