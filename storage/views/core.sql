CREATE OR REPLACE VIEW runs AS SELECT * EXCLUDE (token, entries, flushed_bytes) FROM run_log;
