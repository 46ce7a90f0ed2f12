-- The batch with the highest format version, if there is any batch.
SELECT batch, format_version FROM _stored_runs ORDER BY format_version DESC LIMIT 1
