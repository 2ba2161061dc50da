CREATE OR REPLACE VIEW runs AS SELECT * EXCLUDE (token, entries, filed_bytes) FROM run_log;
