-- What this project adds to a catalog. docs/format.md describes it. Times are microseconds since 1970.
CREATE TABLE ducksplit_version(version BIGINT NOT NULL);
INSERT INTO ducksplit_version VALUES (1);
CREATE TABLE ducksplit_table(table_id BIGINT PRIMARY KEY, kind VARCHAR NOT NULL, key_columns VARCHAR NOT NULL, base_snapshot BIGINT NOT NULL, horizon_snapshot BIGINT NOT NULL, cluster_columns VARCHAR NOT NULL, cluster_sort BIGINT NOT NULL, cluster_bits BIGINT NOT NULL, row_group_rows BIGINT NOT NULL);
CREATE TABLE ducksplit_backlog(table_id BIGINT PRIMARY KEY, snapshot_id BIGINT NOT NULL, row_count BIGINT NOT NULL, layout VARCHAR NOT NULL, changed_rows BIGINT NOT NULL, new_files BIGINT NOT NULL);
CREATE TABLE ducksplit_orphan(name VARCHAR PRIMARY KEY);
CREATE TABLE ducksplit_write(table_id BIGINT NOT NULL, snapshot_id BIGINT NOT NULL, freshness BIGINT NOT NULL, first_row_id BIGINT NOT NULL, end_row_id BIGINT NOT NULL);
CREATE TABLE ducksplit_step(step VARCHAR PRIMARY KEY, revision BIGINT NOT NULL, freshness BIGINT NOT NULL, skipped BIGINT NOT NULL, start_snapshot BIGINT NOT NULL, read_snapshot BIGINT NOT NULL, attempts VARCHAR NOT NULL);
CREATE TABLE ducksplit_position(step VARCHAR NOT NULL, table_id BIGINT NOT NULL, freshness BIGINT NOT NULL, start_snapshot BIGINT NOT NULL, read_snapshot BIGINT NOT NULL);
CREATE INDEX ducksplit_write_by_table ON ducksplit_write(table_id, freshness);
CREATE INDEX ducksplit_position_by_step ON ducksplit_position(step, table_id);
CREATE INDEX ducksplit_columns ON ducklake_column(table_id);
CREATE INDEX ducksplit_live_files ON ducklake_data_file(table_id, end_snapshot);
CREATE INDEX ducksplit_deletes_by_file ON ducklake_delete_file(data_file_id);
CREATE INDEX ducksplit_file_stats ON ducklake_file_column_stats(data_file_id, column_id);
CREATE INDEX ducksplit_table_stats ON ducklake_table_column_stats(table_id);
