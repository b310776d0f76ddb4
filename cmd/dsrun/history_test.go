package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHistoryKeepsNoSecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	if err := os.WriteFile(path, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, typed := range []string{
		" SELECT 'private';",
		"ATTACH 'a.duckdb' (ENCRYPTION_KEY 'k');",
		"ATTACH 'a.duckdb' -- mine\n(KEY\n'k');",
		"PRAGMA add_parquet_key('name', '0123456789112345');",
		"COPY t TO 'a.parquet' (ENCRYPTION_CONFIG {footer_key_value: 'k'});",
		"SET s3_access_key_id = 'k';",
		"SELECT 1; SET GLOBAL\nservice_key = 'k';",
		"SET VARIABLE my_key = 'k';",
		"SET azure_storage_connection_string = 'k';",
		"CREATE SECRET (TYPE s3);",
		"ATTACH 'host=db user=u passwd=k' (TYPE mysql);",
		"ATTACH 'postgres://u:a/b c@db/x';",
		"FROM 'https://files/a.parquet?sig=k';",
	} {
		keepInHistory(path, strings.Split(typed, "\n"))
	}
	const plain = "CREATE TABLE t (order_key INTEGER PRIMARY KEY); UPDATE t SET order_key = 1; FROM 's3://b/a.parquet';"
	keepInHistory(path, []string{plain})
	if text, err := os.ReadFile(path); string(text) != plain+"\n" {
		t.Errorf("the history is %q, %v", text, err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("the history's file is %v, %v", info, err)
	}
}
