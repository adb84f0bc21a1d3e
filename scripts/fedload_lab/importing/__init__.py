"""Turns meter files into a data set.

`readers` open a file as tables. `layouts` and `columns` say what a table's columns mean. `extraction`
sorts its rows by client into a `spool` on disk, and `assembly` makes each client's readings from there.
"""
