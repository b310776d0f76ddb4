-- What DuckLake 1.1 adds to the tables of 1.0.
ALTER TABLE ducklake_schema ADD COLUMN parent_schema_id BIGINT;
ALTER TABLE ducklake_data_file ADD COLUMN row_group_count BIGINT;
ALTER TABLE ducklake_delete_file ADD COLUMN row_group_count BIGINT;
ALTER TABLE ducklake_file_column_stats ADD COLUMN min_is_exact BOOLEAN;
ALTER TABLE ducklake_file_column_stats ADD COLUMN max_is_exact BOOLEAN;
ALTER TABLE ducklake_table_column_stats ADD COLUMN min_is_exact BOOLEAN;
ALTER TABLE ducklake_table_column_stats ADD COLUMN max_is_exact BOOLEAN;
CREATE TABLE ducklake_view_column_tag(view_id BIGINT, column_name VARCHAR, begin_snapshot BIGINT, end_snapshot BIGINT, "key" VARCHAR, "value" VARCHAR);
