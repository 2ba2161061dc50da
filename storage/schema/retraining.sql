-- The best cascade of each length under each permutation. A length at which none reached the floor has no row,
-- unless its search ended early.
CREATE OR REPLACE TABLE permutation_bests (
    run_id INTEGER NOT NULL,
    permutation INTEGER NOT NULL,
    length INTEGER NOT NULL,
    min_sensitivity DOUBLE,
    exact BOOLEAN NOT NULL
);

-- p as a step function: it holds for cascades of this length with above < min_sensitivity <= up_to.
CREATE OR REPLACE TABLE permutation_steps (
    run_id INTEGER NOT NULL,
    length INTEGER NOT NULL,
    above DOUBLE NOT NULL,
    up_to DOUBLE NOT NULL,
    as_good INTEGER NOT NULL,
    p_value DOUBLE NOT NULL,
    p_adjusted DOUBLE NOT NULL
);

CREATE OR REPLACE TABLE baseline_scores (
    run_id INTEGER NOT NULL,
    position INTEGER NOT NULL,
    classes VARCHAR[] NOT NULL,
    architecture VARCHAR NOT NULL,
    sensitivities DOUBLE[] NOT NULL,
    min_sensitivity DOUBLE NOT NULL,
    accuracy DOUBLE NOT NULL
);

CREATE OR REPLACE TABLE step_weights (
    run_id INTEGER NOT NULL,
    step INTEGER NOT NULL,
    earlier_class VARCHAR NOT NULL,
    later_class VARCHAR NOT NULL,
    rank INTEGER NOT NULL,
    feature VARCHAR NOT NULL,
    effect DOUBLE NOT NULL,
    share DOUBLE,
    weight DOUBLE NOT NULL
);

CREATE OR REPLACE TABLE trend_ranks (
    run_id INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    feature VARCHAR NOT NULL,
    trend DOUBLE NOT NULL,
    correlation DOUBLE NOT NULL,
    steps INTEGER NOT NULL,
    stability DOUBLE NOT NULL,
    p_value DOUBLE NOT NULL,
    fdr DOUBLE NOT NULL
);

-- `row` counts the rows of the data's source from 1.
CREATE OR REPLACE TABLE sample_positions (
    run_id INTEGER NOT NULL,
    "row" BIGINT NOT NULL,
    sample VARCHAR,
    class VARCHAR NOT NULL,
    place INTEGER,
    position DOUBLE NOT NULL
);

-- A set with too few genes among the features has no scores.
CREATE OR REPLACE TABLE set_scores (
    run_id INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    genes INTEGER NOT NULL,
    found INTEGER NOT NULL,
    score DOUBLE,
    by_chance DOUBLE,
    z DOUBLE,
    draws BIGINT,
    p_value DOUBLE,
    fdr DOUBLE,
    min_sensitivity DOUBLE,
    sensitivities DOUBLE[]
);
