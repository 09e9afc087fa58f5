"""`compare` and `apply` on tables larger than memory, a chunk of rows at a time."""
