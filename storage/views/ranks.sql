CREATE OR REPLACE VIEW dataset_ranks AS SELECT * FROM ranked_scores;

CREATE OR REPLACE VIEW rank_tests AS SELECT * FROM friedman_tests;

CREATE OR REPLACE VIEW rank_pairs AS SELECT * FROM ranked_pairs;
