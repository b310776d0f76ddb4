package datafile

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func bitmap(positions ...int64) (b Bitmap) {
	for _, p := range positions {
		b.Add(p)
	}
	return b
}

func TestBitmapsAreSetsBelowABound(t *testing.T) {
	a, b, removed := bitmap(0, 63, 64, 200), bitmap(1, 63), bitmap(3, 4)
	removed.Remove(3)
	removed.Remove(1000)
	for name, c := range map[string]struct {
		got  Bitmap
		want []int64
	}{
		"or":         {a.Or(b, 65), []int64{0, 1, 63, 64}},
		"whole word": {a.Or(b, 64), []int64{0, 1, 63}},
		"and not":    {a.AndNot(b, 201), []int64{0, 64, 200}},
		"complement": {b.Complement(4), []int64{0, 2, 3}},
		"of nothing": {Bitmap(nil).Complement(2), []int64{0, 1}},
		"remove":     {removed, []int64{4}},
	} {
		if got := slices.Collect(c.got.All()); !slices.Equal(got, c.want) || c.got.Count() != int64(len(c.want)) || !c.got.Has(c.want[0]) || c.got.Has(5000) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestDeletionsComeBackInOrder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "deletes.parquet")
	var want, got []Deletion
	for i := range int64(10_000) { // several batches of the reader
		want = append(want, Deletion{3 * i, 1 + i%5})
	}
	backward := slices.Clone(want)
	slices.Reverse(backward)
	err := errors.Join(WriteDeletes(path, "data.parquet", backward), ReadDeletes(t.Context(), path, 99, func(some []Deletion) error {
		got = append(got, some...)
		return nil
	}))
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %d deletions: %v", len(got), err)
	}
	data, _ := os.ReadFile(path)
	if size, footer, err := Measure(path); err != nil || size != int64(len(data)) || footer <= 0 || footer >= size {
		t.Errorf("%d bytes measure %d, with a footer of %d: %v", len(data), size, footer, err)
	}
}

func TestListLeavesOutLinks(t *testing.T) {
	folder, elsewhere, s := t.TempDir()+"/", t.TempDir(), store{}
	write := func(local string) error { return os.WriteFile(local, []byte("abc"), 0o600) }
	if err := errors.Join(s.Put(t.Context(), folder+"a/b/file", write), write(elsewhere+"/file"), os.Symlink(elsewhere, folder+"link")); err != nil {
		t.Fatal(err)
	}
	if found, err := s.List(t.Context(), folder); err != nil || len(found) != 1 || found[0].Path != folder+"a/b/file" || found[0].Size != 3 {
		t.Errorf("found %v: %v", found, err)
	}
	if found, err := s.List(t.Context(), folder+"missing/"); err != nil || found != nil {
		t.Errorf("a missing folder has %v: %v", found, err)
	}
}
