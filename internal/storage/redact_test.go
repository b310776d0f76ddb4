package storage

import "testing"

func TestRedact(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://me:pw@db:5432/lake?sslmode=require":           "postgres://me@db:5432/lake?sslmode=require",
		"ducklake:postgres://me:p@/w?@db/lake":                    "ducklake:postgres://me@db/lake",
		"postgres://db/lake?password=a&sslpassword=b&user=me":     "postgres://db/lake?user=me",
		"postgres://db:5432/lake?user=me@corp&password=a":         "postgres://db:5432/lake?user=me@corp",
		"postgres://me@db:5432/lake?user=me@corp":                 "postgres://me@db:5432/lake?user=me@corp",
		`postgres:host=db password = 'a \' b' dbname=lake`:        "postgres:host=db dbname=lake",
		"postgres:password=a host=db":                             "postgres:host=db",
		"s3://id:se/cret@bucket/key":                              "s3://id@bucket/key",
		"s3://bucket/a?s3_access_key_id=a&s3_secret_access_key=b": "s3://bucket/a",
		"s3://bucket/me@corp/at=10:00/?.parquet":                  "s3://bucket/me@corp/at=10:00/?.parquet",
		"sqlite:/srv/me:1@x/password=a":                           "sqlite:/srv/me:1@x/password=a",
	} {
		if got := Redact(url); got != want {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}
