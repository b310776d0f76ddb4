-- From version 1 of our tables to 2. Version 1 did not record soft deletes, which -1 says.
ALTER TABLE ducksplit_table ADD COLUMN flag_column BIGINT DEFAULT -1;
ALTER TABLE ducksplit_table ADD COLUMN soft_delete BIGINT DEFAULT 0;
UPDATE ducksplit_version SET version = 2;
