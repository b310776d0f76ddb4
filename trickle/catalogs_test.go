package trickle

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// A DuckDB file has the version of its format after a checksum and four letters. DuckDB 1.5 reads up to 68.
func TestADuckDBCatalogOpensInDuckDB15(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "catalog.ducklake")
	for round := range 2 {
		r := openRig(t, folder, Options{Catalog: "duckdb:" + path}, nil)
		r.write((*Run).Upsert, "t", typedRows(4*round), "id")
		check(t, r.Close())
		data, err := os.ReadFile(path)
		check(t, err)
		equal(t, "its format", fmt.Sprint(string(data[8:12]), binary.LittleEndian.Uint64(data[12:])), "DUCK68")
	}
}

func TestACopyOfACatalogDeletesNoSharedFile(t *testing.T) {
	onDiskOnly(t)
	r := worn(t)
	r.forgetAtOnce()
	path := filepath.Join(t.TempDir(), "copy.sqlite")
	_, err := r.catalog().Exec("VACUUM INTO ?", path)
	check(t, err)
	_, err = Open(ctx, t.TempDir(), Options{Catalog: "sqlite:" + path})
	refused(t, err, nil, "another folder")
	copied := openRig(t, r.folder, Options{Catalog: "sqlite:" + path}, nil)
	copied.write((*Run).Append, "theirs", "FROM range(20) r(id)")
	r.write((*Run).Append, "ours", "FROM range(20) r(id)")
	age(r)
	_, err = copied.Checkpoint(ctx)
	refused(t, err, nil, "copy.sqlite", "another copy", lake.Location)
	r.isSound()
	equal(t, "orphans", r.checkpoint().DeletedOrphans, 0)
	copied.holds("SELECT count(id) FROM theirs", "20")

	// With the original given up, the copy is told that the files are its own.
	refused(t, copied.Set(ctx, "", lake.Location, "here"), nil, "only be removed")
	check(t, copied.Set(ctx, "", lake.Location, ""))
	equal(t, "the original's file", copied.checkpoint().DeletedOrphans, 1)

	moved := filepath.Join(t.TempDir(), "moved")
	check(t, errors.Join(r.Close(), os.Rename(r.folder, moved)))
	openRig(t, moved, Options{}, nil).checkpoint()
}

// readerVariable holds the folder of a lake, for a process that reads it without write permission.
const readerVariable = "DUCKSPLIT_TEST_READER"

// serveReads answers each query of its input with a line. For "pause" it counts the tables, and in the middle
// of that transaction says so and waits for another line.
func serveReads(t *testing.T, folder string) {
	if nobody := 65534; os.Geteuid() == 0 {
		check(t, errors.Join(syscall.Setgid(nobody), syscall.Setuid(nobody)))
	}
	in, pause := bufio.NewScanner(os.Stdin), false
	r := openRigWith(t, folder, Options{MustExist: true}, lake.Options{Intercept: func(statement string, run func() error) error {
		if pause && strings.Contains(statement, "FROM ducklake_table t WHERE") {
			pause = false
			fmt.Println("paused")
			in.Scan()
		}
		return run()
	}})
	for fmt.Println("open"); in.Scan(); {
		switch in.Text() {
		case "pause":
			pause = true
			tables, err := r.lake.Tables(ctx, lake.Latest)
			fmt.Println(len(tables), err)
		case "write":
			_, err := r.try(RunOptions{}, (*Run).Append, "t", "SELECT 0 AS id", WriteOptions{})
			fmt.Println(err)
		default:
			fmt.Println(sorted(query(t, r, in.Text())))
		}
	}
}

func TestAReaderWithoutWritePermissionSeesEachCommit(t *testing.T) {
	onDiskOnly(t)
	if folder := os.Getenv(readerVariable); folder != "" {
		serveReads(t, folder)
		return
	}
	folder := t.TempDir()
	path := filepath.Join(folder, "catalog.sqlite")
	permit := func(mode os.FileMode) {
		check(t, errors.Join(os.Chmod(filepath.Dir(folder), 0o755), os.Chmod(folder, 0o555|mode), os.Chmod(path, 0o444|mode)))
	}
	var r *rig
	write := func(table string, id int) {
		r = openRig(t, folder, Options{}, nil)
		r.write((*Run).Append, table, fmt.Sprintf("SELECT %d AS id", id))
	}
	write("t", 1)
	check(t, r.Close())
	permit(0)

	reader := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	reader.Env, reader.WaitDelay = append(os.Environ(), readerVariable+"="+folder), time.Minute
	in, err1 := reader.StdinPipe()
	out, err2 := reader.StdoutPipe()
	check(t, errors.Join(err1, err2, reader.Start()))
	lines := bufio.NewScanner(out)
	ask := func(line string) string {
		fmt.Fprintln(in, line)
		lines.Scan()
		return lines.Text()
	}
	lines.Scan()
	permit(0o200)
	equal(t, "the reader", lines.Text(), "open")
	equal(t, "with no writer", ask("FROM t"), "1")
	write("t", 2)
	equal(t, "beside a writer", ask("FROM t"), "1; 2")
	check(t, r.Close())
	write("t", 3)
	check(t, r.Close())
	equal(t, "after a writer has come and gone", ask("FROM t"), "1; 2; 3")

	// The catalog's file changes between two statements of one transaction.
	equal(t, "the reader", ask("pause"), "paused")
	write("u", 1)
	_, err := r.catalog().Exec("PRAGMA wal_checkpoint")
	check(t, errors.Join(err, r.Close()))
	equal(t, "tables", ask(""), "2 <nil>")
	equal(t, "a write is refused", strings.Contains(ask("write"), "readonly"), true)
	check(t, errors.Join(in.Close(), reader.Wait()))
}
