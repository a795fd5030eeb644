"""The kinds of table, raw and encoded: in memory, sparse or in partitions."""
