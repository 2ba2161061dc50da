-- The prediction table: a bit is set where the pair gave that sample to its second class. A row may come twice.
CREATE OR REPLACE VIEW pair_predictions AS
SELECT run_id, part, pair::BIGINT AS pair, repeat::BIGINT AS repeat, first_class, second_class, result AS bits
FROM run_units JOIN pair_rate_lists USING (run_id, pair) JOIN units USING (key);

CREATE OR REPLACE VIEW cascades AS SELECT run_id, length, classes, sensitivities, min_sensitivity FROM kept_cascades;

CREATE OR REPLACE VIEW cascade_counts AS SELECT * FROM length_counts;

CREATE OR REPLACE VIEW classes AS SELECT run_id, class, samples, screened FROM run_classes;

CREATE OR REPLACE VIEW pair_rates AS
SELECT run_id, first_class, second_class, class AS true_class, second_rate
FROM (
    SELECT run_id, first_class, second_class, unnest(second_rates) AS second_rate,
           unnest(range(len(second_rates))) AS member
    FROM pair_rate_lists
) JOIN run_classes USING (run_id, member);

CREATE OR REPLACE VIEW screen_findings AS
SELECT run_id, progression, p_arrangement, gains, min_sensitivity, proven
FROM run_log LEFT JOIN longest_progressions USING (run_id)
WHERE kind = 'screen' AND status = 'done';
