-- CAFA's measures, of comparisons and of models on new examples.
CREATE OR REPLACE TABLE namespace_rows (
    run_id INTEGER NOT NULL,
    algorithm VARCHAR NOT NULL,
    namespace VARCHAR NOT NULL,
    examples BIGINT NOT NULL,
    fmax DOUBLE NOT NULL,
    fmax_low DOUBLE,
    fmax_high DOUBLE,
    fmax_threshold DOUBLE NOT NULL,
    weighted_fmax DOUBLE NOT NULL,
    weighted_fmax_low DOUBLE,
    weighted_fmax_high DOUBLE,
    weighted_fmax_threshold DOUBLE NOT NULL,
    smin DOUBLE NOT NULL,
    smin_low DOUBLE,
    smin_high DOUBLE,
    smin_threshold DOUBLE NOT NULL,
    coverage DOUBLE NOT NULL,
    coverage_low DOUBLE,
    coverage_high DOUBLE
);

CREATE OR REPLACE TABLE namespace_points (
    run_id INTEGER NOT NULL,
    algorithm VARCHAR NOT NULL,
    namespace VARCHAR NOT NULL,
    threshold DOUBLE NOT NULL,
    coverage DOUBLE NOT NULL,
    "precision" DOUBLE NOT NULL,
    recall DOUBLE NOT NULL,
    f DOUBLE NOT NULL,
    tp DOUBLE NOT NULL,
    fp DOUBLE NOT NULL,
    fn DOUBLE NOT NULL,
    weighted_coverage DOUBLE NOT NULL,
    weighted_precision DOUBLE NOT NULL,
    weighted_recall DOUBLE NOT NULL,
    weighted_f DOUBLE NOT NULL,
    weighted_tp DOUBLE NOT NULL,
    misinformation DOUBLE NOT NULL,
    uncertainty DOUBLE NOT NULL,
    s DOUBLE NOT NULL
);

CREATE OR REPLACE TABLE namespace_gap_rows (
    run_id INTEGER NOT NULL,
    namespace VARCHAR NOT NULL,
    measure VARCHAR NOT NULL,
    better VARCHAR NOT NULL,
    worse VARCHAR NOT NULL,
    gap DOUBLE NOT NULL,
    low DOUBLE,
    high DOUBLE
);
