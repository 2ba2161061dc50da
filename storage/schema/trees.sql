-- Edges lead away from the root, or else from one end of the tree, depth first.
CREATE OR REPLACE TABLE class_edges (
    run_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    first_class VARCHAR NOT NULL,
    second_class VARCHAR NOT NULL,
    support DOUBLE,
    distance DOUBLE NOT NULL,
    in_progression BOOLEAN NOT NULL
);

CREATE OR REPLACE TABLE tree_stretches (run_id INTEGER NOT NULL, classes VARCHAR[] NOT NULL, gains DOUBLE[] NOT NULL);

-- The next three score a classifier: a tree on a screen's folds, or a model on new samples.
CREATE OR REPLACE TABLE class_scores (
    run_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    class VARCHAR NOT NULL,
    samples BIGINT NOT NULL,
    sensitivity DOUBLE,
    lower DOUBLE,
    upper DOUBLE
);

CREATE OR REPLACE TABLE class_rate_lists (
    run_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    true_class VARCHAR NOT NULL,
    rates DOUBLE[] NOT NULL
);

CREATE OR REPLACE TABLE measure_scores (
    run_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    measure VARCHAR NOT NULL,
    value DOUBLE,
    lower DOUBLE,
    upper DOUBLE
);
