// Arms shares one job between two engines of its own, under a merge rule of its own. It finds the
// longest run of heads in a list of tosses, which no SQL aggregate gives. It needs neither cgo nor DuckDB.
//
//	go run ./examples/arms
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/ducksplit/ducksplit/mergerule"
	"github.com/ducksplit/ducksplit/split"
)

const longestRun mergerule.Kind = "longest_run"

// runs is the partial of a range of tosses. A run may cross into the next range, so the longest is not enough.
type runs struct{ tosses, leading, longest, trailing int }

// then returns the partial of this range and the one that follows it.
func (a runs) then(b runs) runs {
	both := runs{a.tosses + b.tosses, a.leading, max(a.longest, b.longest, a.trailing+b.leading), b.trailing}
	if a.leading == a.tosses {
		both.leading += b.leading
	}
	if b.trailing == b.tosses {
		both.trailing += a.trailing
	}
	return both
}

// The partials come in row order, on which this rule depends.
var rule = mergerule.Rule[runs]{
	Name:      "runs",
	Mergeable: mergerule.NewSet(longestRun),
	Combine: func(partials []runs) (all runs, _ error) {
		for _, partial := range partials {
			all = all.then(partial)
		}
		return all, nil
	},
}

// stepping looks at one toss at a time.
func stepping(tosses []byte) (all runs) {
	for _, toss := range tosses {
		heads := bytes.Count([]byte{toss}, []byte("H"))
		all = all.then(runs{1, heads, heads, heads})
	}
	return all
}

// leaping goes from one tail to the next.
func leaping(tosses []byte) runs {
	all := runs{tosses: len(tosses), leading: len(tosses) - len(bytes.TrimLeft(tosses, "H"))}
	for heads := range bytes.SplitSeq(tosses, []byte("T")) {
		all.longest, all.trailing = max(all.longest, len(heads)), len(heads)
	}
	return all
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	tosses := bytes.Repeat([]byte("HTTHHTHHHT"), 100_000)
	copy(tosses[499_990:], bytes.Repeat([]byte("H"), 21)) // across the middle

	arm := func(name string, scan func([]byte) runs) split.Arm[runs] {
		return split.NewArm(name, 10_000, rule, func(_ context.Context, r split.Range) (runs, error) {
			return scan(tosses[r.First:r.End()]), nil
		})
	}
	lead, tail := arm("leaping", leaping), arm("stepping", stepping)
	outputs := []mergerule.Output{{Name: "streak", Kind: longestRun}}

	answer, report, err := split.Execute(ctx, rule, outputs, int64(len(tosses)), lead, tail, split.Options{Share: split.Share(0.5)})
	if err != nil {
		return err
	}
	for _, a := range report.Arms {
		fmt.Fprintln(out, a.Name, "took", a.Range)
	}
	fmt.Fprintln(out, "with a pinned share:", answer.longest)

	// Left to race, the arms meet where their speeds put them.
	if answer, _, err = split.Execute(ctx, rule, outputs, int64(len(tosses)), lead, tail, split.Options{}); err != nil {
		return err
	}
	fmt.Fprintln(out, "in a race:", answer.longest)

	// What the rule cannot merge is refused before any row is read.
	_, _, refusal := split.Execute(ctx, rule, []mergerule.Output{{Name: "usual", Kind: mergerule.Mean}}, int64(len(tosses)), lead, tail, split.Options{})
	fmt.Fprintln(out, refusal)
	return nil
}
