CREATE OR REPLACE VIEW comparisons AS SELECT * FROM algorithm_scores;

CREATE OR REPLACE VIEW gaps AS SELECT *, low > 0 AS significant FROM algorithm_gaps;

CREATE OR REPLACE VIEW threshold_scores AS SELECT * FROM algorithm_thresholds;

CREATE OR REPLACE VIEW pooled_curves AS SELECT * FROM curve_points;

CREATE OR REPLACE VIEW reliability AS SELECT * FROM reliability_bins;

CREATE OR REPLACE VIEW level_scores AS SELECT * FROM level_accuracies;

CREATE OR REPLACE VIEW namespace_scores AS SELECT * FROM namespace_rows;

CREATE OR REPLACE VIEW namespace_curves AS SELECT * FROM namespace_points;

CREATE OR REPLACE VIEW namespace_gaps AS SELECT *, low > 0 AS significant FROM namespace_gap_rows;

CREATE OR REPLACE VIEW examples AS SELECT * FROM compared_examples;

CREATE OR REPLACE VIEW labels AS SELECT * EXCLUDE (member, parent_members) FROM compared_labels;

CREATE OR REPLACE VIEW label_scores AS
SELECT run_id, algorithm, label, title, depth, positives, ap, auprc, auc
FROM label_areas JOIN compared_labels USING (run_id, member);

CREATE OR REPLACE VIEW label_thresholds AS
SELECT run_id, algorithm, label, threshold, tp, fp, tn, fn, "precision", recall, f, accuracy
FROM label_counts JOIN compared_labels USING (run_id, member);

CREATE OR REPLACE VIEW confidences AS
SELECT run_id, algorithm, example, label, confidence, truth, fold
FROM (
    SELECT run_id, algorithm, label, unnest(confidence_lists.cells) AS confidence, unnest(truth_lists.cells) AS truth,
           skipped + generate_subscripts(truth_lists.cells, 1) AS position
    FROM confidence_lists JOIN truth_lists USING (run_id, member, skipped) JOIN compared_labels USING (run_id, member)
    UNION ALL
    SELECT run_id, algorithm, label, confidence, truth, position
    FROM (
        SELECT run_id, algorithm, position, member, max(confidence) AS confidence, bool_or(truth) AS truth
        FROM (
            SELECT run_id, algorithm, position, unnest(lineage) AS member, confidence, truth
            FROM (
                SELECT run_id, algorithm, position, unnest(members) AS member, unnest(cells) AS confidence, false AS truth
                FROM confidence_sets
                UNION ALL
                SELECT run_id, algorithm, position, unnest(members), 0::FLOAT, true
                FROM truth_sets JOIN algorithm_scores USING (run_id)
            ) JOIN label_lineages USING (run_id, member)
        )
        GROUP BY ALL
    ) JOIN compared_labels USING (run_id, member)
) JOIN compared_examples USING (run_id, position);
