package shard

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// fourShards returns a plan of 40 rows, with the id that it has after some changes.
func fourShards(changes ...func(*document)) *Plan {
	d := document{Format: planFormat, Version: planVersion, SQL: "SELECT count(*) FROM t WHERE a < 1", Parts: []part{{
		Files: []file{{version: version{Path: "/t.parquet"}, Rows: 40}}, Cuts: []int64{0, 10, 20, 30, 40},
	}}}
	for _, change := range changes {
		change(&d)
	}
	d.ID = d.identity()
	return &Plan{d}
}

func TestPlanIsKnownByItsContent(t *testing.T) {
	p := fourShards()
	read, err := ReadPlan(bytes.ReplaceAll(p.Bytes(), []byte("\n"), []byte("\r\n\t")))
	if err != nil || read.ID() != p.ID() || read.Shards() != 4 || !bytes.Equal(read.Bytes(), p.Bytes()) {
		t.Fatalf("other white space gives %v: %v", read, err)
	}
	for name, change := range map[string]func(*document){
		"a cut":             func(d *document) { d.Parts[0].Cuts[1]++ },
		"a file's version":  func(d *document) { d.Parts[0].Files[0].Version = "2" },
		"a file's deletion": func(d *document) { d.Parts[0].Files[0].Deleted = deflate([]uint64{1}) },
		"a setting":         func(d *document) { d.Settings = map[string]string{"TimeZone": "UTC"} },
	} {
		other := fourShards(change)
		other.doc.ID = p.ID()
		if _, err := ReadPlan(other.Bytes()); !errors.Is(err, ErrDamaged) {
			t.Errorf("the old id serves after a change of %s: %v", name, err)
		}
	}
}

func TestPlanMustFitTogether(t *testing.T) {
	for name, change := range map[string]func(*document){
		"no parts":           func(d *document) { d.Parts = nil },
		"parts but no whole": func(d *document) { d.Parts = append(d.Parts, d.Parts[0]) },
		"cuts out of order":  func(d *document) { d.Parts[0].Cuts[1] = 25 },
		"rows left over":     func(d *document) { d.Parts[0].Files[0].Rows++ },
		"a file nowhere":     func(d *document) { d.Parts[0].Files[0].Path = "" },
	} {
		if _, err := ReadPlan(fourShards(change).Bytes()); !errors.Is(err, ErrDamaged) || !Lasting(err) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := ReadPlan(fourShards(func(d *document) { d.Version++ }).Bytes()); !errors.Is(err, ErrVersion) {
		t.Errorf("a later format: %v", err)
	}
}

func TestConstantsKeepTheirValues(t *testing.T) {
	for _, want := range []source.Constant{
		{Type: plan.Type{Kind: plan.Int64}, Value: plan.Value{Int: big.NewInt(math.MinInt64)}},
		{Type: plan.Type{Kind: plan.Decimal, Precision: 4, Scale: 2}, Value: plan.Value{Int: big.NewInt(-9999)}},
		{Type: plan.Type{Kind: plan.Blob}, Value: plan.Value{Text: "\xff\x00"}},
		{Type: plan.Type{Kind: plan.Varchar}, Value: plan.Value{Null: true}},
	} {
		if got, err := encodeConstant(want).decode(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v comes back as %+v: %v", want, got, err)
		}
	}
	for kind, value := range map[string]string{"TINYINT": "128", "DECIMAL(4,2)": "10000", "BLOB": "z", "DOUBLE": "x", "VARCHAR": "\xff"} {
		if _, err := (constant{column{"c", kind}, &value}).decode(); !errors.Is(err, ErrDamaged) {
			t.Errorf("%q as %s: %v", value, kind, err)
		}
	}
	deleted := []uint64{1, 0, 1 << 63}
	if got, err := inflate(deflate(deleted), 128); err != nil || !slices.Equal(got, deleted[:2]) {
		t.Errorf("the deletions of 128 rows are %v: %v", got, err)
	}
}

func TestFilesMustLieUnderARoot(t *testing.T) {
	folder := t.TempDir()
	if err := errors.Join(os.Mkdir(folder+"/base", 0o700), os.Symlink(folder, folder+"/base/up")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]error{
		"/base/a": nil, "/base/up/base/a": nil, "/base2/a": ErrOutside, "/base/up/a": ErrOutside, "/base/missing/../../a": ErrOutside,
	} {
		if _, err := admit(folder+path, []string{folder + "/base"}); !errors.Is(err, want) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
