CREATE OR REPLACE VIEW tree_edges AS
SELECT run_id, first_class, second_class, support, distance, in_progression, parent_id AS screen_id
FROM class_edges JOIN run_log USING (run_id);

CREATE OR REPLACE VIEW tree_progressions AS SELECT * FROM tree_stretches;

CREATE OR REPLACE VIEW class_sensitivities AS SELECT * EXCLUDE (number) FROM class_scores;

CREATE OR REPLACE VIEW class_confusion AS
SELECT run_id, true_class, class AS predicted_class, rate
FROM (SELECT run_id, true_class, unnest(rates) AS rate, unnest(range(len(rates))) AS number FROM class_rate_lists)
JOIN class_scores USING (run_id, number);

CREATE OR REPLACE VIEW evaluations AS SELECT * EXCLUDE (number) FROM measure_scores;
