package compact_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/ducksplit/ducksplit/compact"
	"github.com/ducksplit/ducksplit/trickle"
)

func Example() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "lake")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	lake, err := trickle.Open(ctx, folder, trickle.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer lake.Close()
	_, err = lake.Run(ctx, trickle.RunOptions{Step: "ingest"}, func(run *trickle.Run) error {
		_, err := run.Append(ctx, "readings", trickle.SQL("FROM range(3) r(id)"), trickle.WriteOptions{})
		return err
	})
	if err != nil {
		log.Fatal(err)
	}

	report, err := lake.Checkpoint(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, t := range report.Tables {
		fmt.Printf("%s: %d rows left the catalog\n", t.Table, t.FlushedRows)
	}
	found, err := lake.Check(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d file, %d problems\n", found.Files, len(found.Problems))
	// Output:
	// readings: 3 rows left the catalog
	// 1 file, 0 problems
}

// A compaction writes a table's rows as one file, and tells of each step as it starts.
func ExampleProgress() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "lake")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	var step compact.Step
	lake, err := trickle.Open(ctx, folder, trickle.Options{Progress: func(p compact.Progress) {
		if p.Step != step {
			step = p.Step
			fmt.Println(p.Step, p.Table)
		}
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer lake.Close()
	for range 3 {
		_, err = lake.Run(ctx, trickle.RunOptions{}, func(run *trickle.Run) error {
			_, err := run.Append(ctx, "readings", trickle.SQL("FROM range(100) r(id)"), trickle.WriteOptions{})
			return err
		})
		if err != nil {
			log.Fatal(err)
		}
	}

	report, err := lake.Compact(ctx, "readings", trickle.CompactOptions{})
	if err != nil {
		log.Fatal(err)
	}
	done := report.Tables[0]
	fmt.Printf("%d files became %d, of %d rows\n", done.ReplacedFiles, done.WrittenFiles, done.WrittenRows)
	// Output:
	// flush readings
	// compact readings
	// 3 files became 1, of 300 rows
}
