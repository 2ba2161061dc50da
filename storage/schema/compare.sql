-- The examples that a comparison predicted. `position` counts from 1.
CREATE OR REPLACE TABLE compared_examples (
    run_id INTEGER NOT NULL,
    position INTEGER NOT NULL,
    example VARCHAR NOT NULL,
    fold INTEGER NOT NULL,
    group_name VARCHAR
);

-- The hierarchy in topological order. `parent_members` are the parents again, by `member`, with -1 for the root.
CREATE OR REPLACE TABLE compared_labels (
    run_id INTEGER NOT NULL,
    member INTEGER NOT NULL,
    label VARCHAR NOT NULL,
    title VARCHAR,
    parents VARCHAR[] NOT NULL,
    parent_members INTEGER[] NOT NULL,
    depth INTEGER NOT NULL,
    positives BIGINT NOT NULL,
    most_specific BOOLEAN NOT NULL,
    scored BOOLEAN NOT NULL,
    learnable BOOLEAN,
    namespace VARCHAR
);

CREATE OR REPLACE TABLE compared_data (run_id INTEGER NOT NULL, description JSON NOT NULL);

-- A row of the next two tables holds one label's values for a few examples, those after the first `skipped`.
-- The lists are short because DuckDB holds, and later rewrites, about 120,000 rows at a time whatever their size.
CREATE OR REPLACE TABLE truth_lists (
    run_id INTEGER NOT NULL,
    member INTEGER NOT NULL,
    skipped INTEGER NOT NULL,
    cells BOOLEAN[] NOT NULL
);

CREATE OR REPLACE TABLE confidence_lists (
    run_id INTEGER NOT NULL,
    algorithm VARCHAR NOT NULL,
    member INTEGER NOT NULL,
    skipped INTEGER NOT NULL,
    cells FLOAT[] NOT NULL
);

-- Files of predictions are kept in the next three instead. A row holds one example's labels that are true, or that
-- are predicted, as they were given. Their ancestors follow from each label's lineage, which includes itself.
CREATE OR REPLACE TABLE label_lineages (run_id INTEGER NOT NULL, member INTEGER NOT NULL, lineage INTEGER[] NOT NULL);

CREATE OR REPLACE TABLE truth_sets (run_id INTEGER NOT NULL, position INTEGER NOT NULL, members INTEGER[] NOT NULL);

CREATE OR REPLACE TABLE confidence_sets (
    run_id INTEGER NOT NULL,
    algorithm VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    members INTEGER[] NOT NULL,
    cells FLOAT[] NOT NULL
);

CREATE OR REPLACE TABLE algorithm_scores (
    run_id INTEGER NOT NULL,
    algorithm VARCHAR NOT NULL,
    pooled_ap DOUBLE,
    pooled_auprc DOUBLE,
    mean_auprc DOUBLE,
    mean_auc DOUBLE,
    seconds DOUBLE NOT NULL,
    pooled_auc DOUBLE,
    fmax DOUBLE,
    fmax_threshold DOUBLE,
    forests INTEGER NOT NULL,
    weighted_fmax DOUBLE,
    smin DOUBLE,
    leaf_accuracy DOUBLE
);

CREATE OR REPLACE TABLE algorithm_gaps (
    run_id INTEGER NOT NULL,
    better VARCHAR NOT NULL,
    worse VARCHAR NOT NULL,
    gap DOUBLE NOT NULL,
    low DOUBLE,
    high DOUBLE
);

CREATE OR REPLACE TABLE algorithm_thresholds (
    run_id INTEGER NOT NULL,
    algorithm VARCHAR NOT NULL,
    threshold DOUBLE NOT NULL,
    mean_precision DOUBLE,
    mean_recall DOUBLE,
    mean_f DOUBLE,
    mean_accuracy DOUBLE,
    hierarchical_precision DOUBLE,
    hierarchical_recall DOUBLE,
    hierarchical_f DOUBLE
);

CREATE OR REPLACE TABLE curve_points (
    run_id INTEGER NOT NULL,
    algorithm VARCHAR NOT NULL,
    point INTEGER NOT NULL,
    threshold DOUBLE NOT NULL,
    recall DOUBLE NOT NULL,
    "precision" DOUBLE NOT NULL,
    false_positive_rate DOUBLE
);

CREATE OR REPLACE TABLE label_areas (
    run_id INTEGER NOT NULL,
    algorithm VARCHAR NOT NULL,
    member INTEGER NOT NULL,
    ap DOUBLE,
    auprc DOUBLE,
    auc DOUBLE
);

CREATE OR REPLACE TABLE label_counts (
    run_id INTEGER NOT NULL,
    algorithm VARCHAR NOT NULL,
    member INTEGER NOT NULL,
    threshold DOUBLE NOT NULL,
    tp BIGINT NOT NULL,
    fp BIGINT NOT NULL,
    tn BIGINT NOT NULL,
    fn BIGINT NOT NULL,
    "precision" DOUBLE,
    recall DOUBLE,
    f DOUBLE,
    accuracy DOUBLE
);

CREATE OR REPLACE TABLE reliability_bins (
    run_id INTEGER NOT NULL,
    algorithm VARCHAR NOT NULL,
    bin INTEGER NOT NULL,
    cells BIGINT NOT NULL,
    confidence DOUBLE NOT NULL,
    frequency DOUBLE NOT NULL
);

CREATE OR REPLACE TABLE level_accuracies (
    run_id INTEGER NOT NULL,
    algorithm VARCHAR NOT NULL,
    level INTEGER NOT NULL,
    examples BIGINT NOT NULL,
    accuracy DOUBLE NOT NULL
);
