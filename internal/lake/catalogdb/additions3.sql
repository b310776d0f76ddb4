-- From version 2 of our tables to 3, which has derived tables.
ALTER TABLE ducksplit_table ADD COLUMN derived_query VARCHAR DEFAULT '';
ALTER TABLE ducksplit_table ADD COLUMN derived_id VARCHAR DEFAULT '';
ALTER TABLE ducksplit_table ADD COLUMN derived_signature VARCHAR DEFAULT '';
UPDATE ducksplit_version SET version = 3;
