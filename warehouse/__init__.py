"""What is kept and asked: tables, the store, SQL and reports."""
