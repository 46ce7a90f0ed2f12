"""The reader of general CSV tables, and the parsing that all CSV readers share."""
