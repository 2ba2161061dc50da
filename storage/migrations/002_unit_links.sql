-- A unit of a prediction table was found by its position in the run's plan. Now its row says where it belongs.
CREATE VIEW run_units AS
SELECT claimed.run_id, key, part, (position - first_unit) // repeats AS pair, (position - first_unit) % repeats AS repeat
FROM {previous}.run_units claimed
LEFT JOIN (
    FROM {previous}.run_parts JOIN (SELECT run_id, count(*) AS pairs FROM {previous}.pair_rate_lists GROUP BY run_id) USING (run_id)
) parts ON parts.run_id = claimed.run_id AND position >= first_unit AND position < first_unit + pairs * repeats;

CREATE VIEW run_parts AS SELECT * EXCLUDE (first_unit) FROM {previous}.run_parts;

-- Format 1 could call a run done that had lost its first rows with the store under it. What it has left is kept.
CREATE VIEW run_log AS
SELECT * EXCLUDE (answer_key, torn) REPLACE (
    if(torn, 'failed', status) AS status,
    if(torn, -1, entries) AS entries,
    if(torn, list_append(notices, 'Part of this run never reached the store. Run it again.'), notices) AS notices
)
FROM (
    SELECT *, status = 'done' AND CASE kind
        WHEN 'compare' THEN run_id NOT IN (SELECT run_id FROM {previous}.compared_examples)
        WHEN 'screen' THEN run_id NOT IN (SELECT run_id FROM {previous}.run_units WHERE position = 0)
        ELSE false
    END AS torn
    FROM {previous}.run_log
);
