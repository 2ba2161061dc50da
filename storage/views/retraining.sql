CREATE OR REPLACE VIEW permutation_null AS
SELECT run_id, parent_id AS screen_id, permutation, length, min_sensitivity, exact
FROM permutation_bests JOIN run_log USING (run_id);

CREATE OR REPLACE VIEW baselines AS
SELECT run_id, parent_id AS screen_id, classes, architecture, sensitivities, min_sensitivity, accuracy
FROM baseline_scores JOIN run_log USING (run_id);

CREATE OR REPLACE VIEW step_features AS
SELECT run_id, parent_id AS screen_id, step, earlier_class, later_class, rank, feature, effect, share, weight
FROM step_weights JOIN run_log USING (run_id);

CREATE OR REPLACE VIEW cascade_p_values AS
SELECT steps.run_id, kept.run_id AS screen_id, kept.length, classes, min_sensitivity, as_good, p_value, p_adjusted
FROM permutation_steps AS steps
JOIN run_log ON run_log.run_id = steps.run_id
JOIN kept_cascades AS kept ON kept.run_id = parent_id AND kept.length = steps.length
    AND above < min_sensitivity AND min_sensitivity <= up_to;

CREATE OR REPLACE VIEW feature_trends AS
SELECT run_id, parent_id AS screen_id, rank, feature, trend, correlation, steps, stability, p_value, fdr
FROM trend_ranks JOIN run_log USING (run_id);

CREATE OR REPLACE VIEW positions AS
SELECT run_id, parent_id AS screen_id, "row", sample, class, place, position
FROM sample_positions JOIN run_log USING (run_id);

CREATE OR REPLACE VIEW gene_set_scores AS
SELECT run_id, parent_id AS screen_id, set_scores.* EXCLUDE (run_id) FROM set_scores JOIN run_log USING (run_id);
