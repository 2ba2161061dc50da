-- A rank run keeps the scores that it ranked, so it outlives the comparisons that they came from.
CREATE OR REPLACE TABLE ranked_scores (
    run_id INTEGER NOT NULL,
    comparison INTEGER NOT NULL,
    dataset VARCHAR NOT NULL,
    algorithm VARCHAR NOT NULL,
    score DOUBLE NOT NULL,
    rank DOUBLE NOT NULL
);

CREATE OR REPLACE TABLE friedman_tests (
    run_id INTEGER NOT NULL,
    datasets INTEGER NOT NULL,
    statistic DOUBLE NOT NULL,
    p_value DOUBLE NOT NULL,
    critical_difference DOUBLE NOT NULL
);

CREATE OR REPLACE TABLE ranked_pairs (
    run_id INTEGER NOT NULL,
    better VARCHAR NOT NULL,
    worse VARCHAR NOT NULL,
    wins INTEGER NOT NULL,
    losses INTEGER NOT NULL,
    p_value DOUBLE NOT NULL,
    p_adjusted DOUBLE NOT NULL,
    significant BOOLEAN NOT NULL
);
