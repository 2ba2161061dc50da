-- One row.
CREATE OR REPLACE TABLE orderwood_store (
    format INTEGER NOT NULL,
    last_run INTEGER NOT NULL,  -- no number is given out twice
    views_digest VARCHAR,       -- of the text that made the views and macros
    wasted_bytes BIGINT         -- at most so much of the file is deleted rows and half-empty blocks
);

CREATE OR REPLACE TABLE run_log (
    run_id INTEGER NOT NULL,
    token VARCHAR NOT NULL,     -- names the run's journal
    entries BIGINT NOT NULL,    -- how many of the journal's entries are in the store; -1 once cleared up
    flushed_bytes BIGINT,         -- their size before compression
    kind VARCHAR,
    dataset VARCHAR,
    status VARCHAR,
    settings JSON,
    started_at TIMESTAMP,       -- UTC
    seconds DOUBLE,
    units_computed BIGINT,
    units_reused BIGINT,
    version VARCHAR,
    parent_id INTEGER,
    source VARCHAR,
    data_digest VARCHAR,
    libraries JSON,
    notices VARCHAR[],
    schema JSON
);

-- The memo. Two runs at once may both store a key; the results are the same.
-- Hashes and packed results do not compress, and trying takes longer than writing them.
CREATE OR REPLACE TABLE units (
    key BLOB NOT NULL USING COMPRESSION uncompressed,
    size BIGINT NOT NULL,
    result BLOB NOT NULL USING COMPRESSION uncompressed
);

-- The units that a run rests on, which last as long as it. Those of a screen say where they belong.
CREATE OR REPLACE TABLE run_units (
    run_id INTEGER NOT NULL,
    key BLOB NOT NULL USING COMPRESSION uncompressed,
    part VARCHAR,
    pair INTEGER,
    repeat INTEGER
);

-- Arrays in NumPy's .npy format.
CREATE OR REPLACE TABLE run_arrays (run_id INTEGER NOT NULL, name VARCHAR NOT NULL, value BLOB NOT NULL USING COMPRESSION uncompressed);
