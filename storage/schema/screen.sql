-- `members` are the classes again, as indices into the run's sorted class names.
CREATE OR REPLACE TABLE kept_cascades (
    run_id INTEGER NOT NULL,
    length INTEGER NOT NULL,
    classes VARCHAR[] NOT NULL,
    members USMALLINT[] NOT NULL,
    sensitivities DOUBLE[] NOT NULL,
    min_sensitivity DOUBLE NOT NULL
);

-- The best of each length again, with how far they can be trusted.
CREATE OR REPLACE TABLE best_cascades (
    run_id INTEGER NOT NULL,
    length INTEGER NOT NULL,
    classes VARCHAR[] NOT NULL,
    members USMALLINT[] NOT NULL,
    sensitivities DOUBLE[] NOT NULL,
    min_sensitivity DOUBLE NOT NULL,
    repeats_passed BIGINT NOT NULL,
    repeats BIGINT NOT NULL,
    holdout_sensitivity DOUBLE,
    lower DOUBLE NOT NULL,
    upper DOUBLE NOT NULL,
    verdict VARCHAR NOT NULL,
    corrected BOOLEAN NOT NULL,
    shape VARCHAR,
    gains DOUBLE[]
);

-- A screen that has no class means, such as one of 0.1.0, has no row. `proven` is whether no longer one was missed.
CREATE OR REPLACE TABLE longest_progressions (
    run_id INTEGER NOT NULL,
    progression VARCHAR[],
    p_arrangement DOUBLE,
    gains DOUBLE[],
    min_sensitivity DOUBLE,
    proven BOOLEAN NOT NULL
);

CREATE OR REPLACE TABLE length_counts (
    run_id INTEGER NOT NULL,
    length INTEGER NOT NULL,
    kept BIGINT NOT NULL,
    found BIGINT,
    complete BOOLEAN NOT NULL,
    exact BOOLEAN NOT NULL
);

-- Among how many orders the best of a length was picked. A run with a holdout needs no rows, and one of 0.1.0 has none.
CREATE OR REPLACE TABLE length_contenders (run_id INTEGER NOT NULL, length INTEGER NOT NULL, contenders BIGINT NOT NULL);

-- Why the best of the longest cascades is borderline, if it is.
CREATE OR REPLACE TABLE screen_doubts (run_id INTEGER NOT NULL, doubt VARCHAR NOT NULL);

CREATE OR REPLACE TABLE run_classes (
    run_id INTEGER NOT NULL,
    member INTEGER NOT NULL,
    class VARCHAR NOT NULL,
    samples BIGINT NOT NULL,
    screened BOOLEAN NOT NULL
);

-- `second_rates` has a value for each class of the run, in the order of `member`.
CREATE OR REPLACE TABLE pair_rate_lists (
    run_id INTEGER NOT NULL,
    pair INTEGER NOT NULL,
    first_class VARCHAR NOT NULL,
    second_class VARCHAR NOT NULL,
    second_rates DOUBLE[] NOT NULL
);

-- A part is 'screen' or 'holdout'.
CREATE OR REPLACE TABLE run_parts (
    run_id INTEGER NOT NULL,
    part VARCHAR NOT NULL,
    repeats INTEGER NOT NULL
);

-- `bits` marks the class's samples in a unit's result. `independent` is the n of its confidence bounds.
CREATE OR REPLACE TABLE class_parts (
    run_id INTEGER NOT NULL,
    part VARCHAR NOT NULL,
    member INTEGER NOT NULL,
    samples BIGINT NOT NULL,
    independent DOUBLE NOT NULL,
    bits BLOB NOT NULL USING COMPRESSION uncompressed
);
