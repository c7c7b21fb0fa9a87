"""Leased jobs. PostgreSQL holds their state; the broker only wakes workers."""
