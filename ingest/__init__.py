"""The way in: schema, readers, conversion to tables, and the pipeline that joins them."""
