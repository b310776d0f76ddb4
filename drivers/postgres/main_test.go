package postgres_test

import (
	"testing"

	"github.com/ducksplit/ducksplit/internal/testserver"
)

func TestMain(m *testing.M) { testserver.RunExamples(m, testserver.StartPostgres) }
