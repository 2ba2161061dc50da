-- Views over the kept cascades. `complete` is false where cascades that the run did not keep could change a row.

CREATE OR REPLACE VIEW cascade_trust AS SELECT * EXCLUDE (members) FROM best_cascades;

CREATE OR REPLACE VIEW cascade_class_sets AS
SELECT run_id, length, list_sort(classes) AS class_set, count(*) AS cascades,
       first(classes ORDER BY min_sensitivity DESC, members) AS best_classes,
       max(min_sensitivity) AS best_sensitivity, complete
FROM kept_cascades JOIN length_counts USING (run_id, length)
GROUP BY ALL;

CREATE OR REPLACE VIEW class_occurrence AS
SELECT run_id, length, class, count(*) AS cascades, count(*) / any_value(kept) AS share, complete
FROM (SELECT run_id, length, unnest(classes) AS class FROM kept_cascades) JOIN length_counts USING (run_id, length)
GROUP BY ALL;

CREATE OR REPLACE VIEW cascade_edges AS
SELECT run_id, length, from_class, to_class, count(*) AS cascades, complete
FROM (SELECT run_id, length, unnest(classes[:-2]) AS from_class, unnest(classes[2:]) AS to_class FROM kept_cascades)
JOIN length_counts USING (run_id, length)
GROUP BY ALL;

-- `reverse_passes` is NULL where the reverse was not kept and the length was cut.
CREATE OR REPLACE VIEW cascade_reverses AS
SELECT own.run_id, own.length, own.classes, own.min_sensitivity,
       CASE WHEN back.run_id IS NOT NULL THEN true WHEN counts.complete THEN false END AS reverse_passes,
       back.min_sensitivity AS reverse_sensitivity
FROM kept_cascades own
JOIN length_counts counts ON counts.run_id = own.run_id AND counts.length = own.length
LEFT JOIN kept_cascades back ON back.run_id = own.run_id AND back.members = list_reverse(own.members);

-- Whether `larger` has every class of `smaller`; if `ordered`, in that order; if `adjacent`, side by side.
CREATE OR REPLACE MACRO has_classes(larger, smaller, ordered := false, adjacent := false) AS
    list_has_all(larger, smaller)
    AND (NOT ordered OR list_filter(larger, lambda name: list_contains(smaller, name)) = smaller)
    AND (NOT adjacent OR contains(
        array_to_string(list_transform(larger, lambda name: list_contains(smaller, name)::INTEGER), ''),
        repeat('1', len(smaller))
    ));

-- A hash join drops the cascades that are a longer one less one class, which leaves little more than the answer. One of
-- the rest is part of a longer one that has each of its steps the same way round. Each step has a bit per cascade.
CREATE OR REPLACE MACRO maximal_cascades(run) AS TABLE
WITH shortened AS (
    SELECT members[:place - 1] || members[place + 1:] AS members
    FROM (SELECT members, unnest(range(1, length + 1)) AS place FROM kept_cascades WHERE run_id = run)
), own AS MATERIALIZED (
    SELECT *, row_number() OVER (ORDER BY length DESC, members) - 1 AS number
    FROM kept_cascades ANTI JOIN shortened USING (members) WHERE run_id = run
), places AS (
    SELECT number, length, unnest(members) AS member, unnest(range(length)) AS place FROM own
), rivals AS (
    SELECT a.member AS earlier, b.member AS later, a.length, a.number // 4096 AS block,
           bitstring_agg(a.number % 4096, 0, 4095) AS bits
    FROM places a JOIN places b ON a.number = b.number AND a.place < b.place
    GROUP BY ALL
), covered AS (
    SELECT steps.number
    FROM (SELECT number, length, unnest(members[:-2]) AS earlier, unnest(members[2:]) AS later FROM own) steps
    JOIN rivals ON rivals.earlier = steps.earlier AND rivals.later = steps.later AND rivals.length > steps.length + 1
    GROUP BY steps.number, steps.length, rivals.length, block
    HAVING count(*) = steps.length - 1 AND bit_count(bit_and(bits)) > 0
)
SELECT length, classes, sensitivities, min_sensitivity,
       NOT EXISTS (
           FROM length_counts counts JOIN run_log USING (run_id)
           WHERE counts.run_id = run AND (
               NOT counts.complete AND counts.length >= own.length
               OR counts.length = json_extract_string(settings, 'max_length')::INTEGER
           )
       ) AS complete
FROM own ANTI JOIN covered USING (number);

-- The extended confusion table of any order of screened classes, from the stored predictions.
CREATE OR REPLACE MACRO confusion(run, ordering, scored := 'screen') AS TABLE
WITH places AS (
    SELECT unnest(ordering) AS label, unnest(range(1, len(ordering) + 1)) AS place
    WHERE CASE
        WHEN len(ordering) > 1 AND len(ordering) = (
            SELECT count(*) FROM run_classes WHERE run_id = run AND screened AND list_contains(ordering, class)
        ) THEN true
        ELSE error('An order is a list of two or more different classes that the run screened.')
    END
), steps AS MATERIALIZED (
    SELECT a.place, repeat, CASE WHEN a.label = first_class THEN bits::BIT ELSE ~bits::BIT END AS flows
    FROM places a JOIN places b ON b.place = a.place + 1
    JOIN pair_predictions ON first_class = least(a.label, b.label) AND second_class = greatest(a.label, b.label)
    WHERE run_id = run AND part = scored
), reaching AS (
    SELECT places.place, bit_and(flows) AS flows
    FROM places JOIN steps ON steps.place < places.place
    GROUP BY places.place, repeat
), reached AS (
    SELECT member, place, label, any_value(samples * repeats) AS total,
           coalesce(sum(bit_count(flows & bits::BIT)), any_value(samples * repeats)) AS count
    FROM class_parts JOIN run_parts USING (run_id, part) CROSS JOIN places LEFT JOIN reaching USING (place)
    WHERE run_id = run AND part = scored AND CASE
        WHEN (SELECT count(DISTINCT (place, repeat)) FROM steps) = (len(ordering) - 1) * repeats THEN true
        WHEN (SELECT count(*) FROM places) > 0 THEN error('Some predictions of run ' || run || ' are missing from the store.')
    END
    GROUP BY member, place, label
)
SELECT class AS true_class, place, label AS predicted_class,
       (count - lead(count, 1, 0) OVER (PARTITION BY member ORDER BY place)) / nullif(total, 0) AS rate
FROM reached JOIN run_classes USING (member)
WHERE run_id = run;

-- Each class outside an order: its most frequent label, that label's share, and whether a longest cascade has it.
CREATE OR REPLACE MACRO purities(run, ordering) AS TABLE
SELECT true_class AS class,
       CASE WHEN true_class IN (
           SELECT unnest(classes) FROM kept_cascades
           WHERE run_id = run AND length = (SELECT max(length) FROM best_cascades WHERE run_id = run)
       ) THEN 'alternative' ELSE 'uncovered' END AS role,
       falls_to, purity
FROM (
    SELECT true_class, first(predicted_class ORDER BY rate DESC, place) AS falls_to, max(rate) AS purity
    FROM confusion(run, ordering)
    WHERE NOT list_contains(ordering, true_class)
    GROUP BY true_class
);
