package dictionary

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/ducksplit/ducksplit/internal/source"
)

// Threads that meet the same texts in different orders agree on their codes, and find each code's text
// at once.
func TestDictionaryIsSharedWhileItGrows(t *testing.T) {
	const texts = 20_000
	d := new(Dictionary)
	defer d.Free()
	var team sync.WaitGroup
	for thread := range uint64(8) {
		team.Go(func() {
			column := source.Column{Offsets: []uint32{0}}
			for _, n := range rand.New(rand.NewPCG(thread, 0)).Perm(texts) {
				if n > 0 { // one is empty, and they lie on both sides of shortText
					column.Bytes = fmt.Appendf(column.Bytes, "%0*d", 10+n%6, n)
				}
				column.Offsets = append(column.Offsets, uint32(len(column.Bytes)))
			}
			codes := make([]uint32, texts)
			if err := d.Intern(&column, codes); err != nil {
				t.Error(err)
			}
			offsets, bytes := d.Entries()
			for i, code := range codes {
				if got, want := bytes[offsets[code]:offsets[code+1]], column.Bytes[column.Offsets[i]:column.Offsets[i+1]]; string(got) != string(want) {
					t.Errorf("%q has the code of %q", want, got)
					return
				}
			}
		})
	}
	if team.Wait(); d.Len() != texts {
		t.Errorf("%d entries for %d texts", d.Len(), texts)
	}
}
