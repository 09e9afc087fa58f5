"""The calls that take tables: compare(), its result, saved maps and SQL."""
