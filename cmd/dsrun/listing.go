package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/transfer"
	"github.com/ducksplit/ducksplit/trickle"
)

// lakeRows prints as a query's result does.
type lakeRows struct{ *trickle.Rows }

func (r lakeRows) Export(ctx context.Context, to io.Writer, format ducksplit.Format) error {
	return r.Rows.Export(ctx, to, string(format))
}

// listing is a command that prints facts about a lake as rows. Its list returns them as values whose
// JSON has the fields that columns gives the SQL types of. A field that is left out is NULL.
func listing[Row any](c *lakeCommand, columns string, list func(ctx context.Context, lake *trickle.Lake, args []string) ([]Row, error)) *cobra.Command {
	to := cli.AddOutputFlags(c.Flags())
	return c.runs(func(ctx context.Context, args []string) error {
		return to.With(ctx, func(out *cli.Output) error {
			return c.withLake(ctx, args[0], false, func(lake *trickle.Lake) error {
				facts, err := list(ctx, lake, args[1:])
				if err != nil {
					return err
				}
				rows, err := tabulate(ctx, c.db, facts, columns)
				if err != nil {
					return err
				}
				return out.Only(ctx, lakeRows{rows})
			})
		})
	})
}

// tabulate has DuckDB make rows of a listing's facts, so that they print in every format.
func tabulate[Row any](ctx context.Context, db *catalog.DB, facts []Row, columns string) (*trickle.Rows, error) {
	text, err := json.Marshal(facts)
	if err != nil {
		return nil, err
	}
	rows, err := db.Query(ctx, fmt.Sprintf("SELECT unnest(from_json(%s, '[%s]'), max_depth := 2)", sqltext.Text(string(text)), columns))
	if err != nil {
		return nil, err
	}
	return transfer.NewReader(rows)
}

func tablesCommand() *cobra.Command {
	type row struct {
		Name        string       `json:"name"`
		Kind        trickle.Kind `json:"kind,omitempty"`
		Key         string       `json:"key,omitempty"`
		Rows        int64        `json:"rows"`
		InlinedRows int64        `json:"inlined_rows"`
		Files       int          `json:"files"`
		Columns     string       `json:"columns"`
		SoftDelete  string       `json:"soft_delete,omitempty"`
		ClusterBy   string       `json:"cluster_by,omitempty"`
		PartitionBy string       `json:"partition_by,omitempty"`
		Definition  string       `json:"definition,omitempty"`
	}
	const columns = `{"name": "VARCHAR", "kind": "VARCHAR", "key": "VARCHAR", "rows": "BIGINT", "inlined_rows": "BIGINT", "files": "BIGINT", "columns": "VARCHAR",
		"soft_delete": "VARCHAR", "cluster_by": "VARCHAR", "partition_by": "VARCHAR", "definition": "VARCHAR"}`
	c := newLakeCommand("tables LAKE", "List a lake's tables", "  dsrun tables shop --format json")
	at := &cli.Moment{Snapshot: trickle.Latest}
	c.Flags().Var(cli.Value(&at, "SNAPSHOT|TIME", cli.ParseMoment), "at", "as they were then")
	return listing(c, columns, func(ctx context.Context, lake *trickle.Lake, _ []string) (rows []row, err error) {
		view, err := viewAt(ctx, lake, at)
		if err != nil {
			return nil, err
		}
		tables, err := view.Tables(ctx)
		for _, t := range tables {
			columns := each.Of(t.Columns, func(c trickle.Column) string { return c.Name + " " + c.Type })
			rows = append(rows, row{t.Name, t.Kind, strings.Join(t.Key, ","), t.Rows, t.InlinedRows, t.Files, strings.Join(columns, ", "),
				t.SoftDelete, strings.Join(t.ClusterBy, ","), strings.Join(t.PartitionBy, ","), t.Definition})
		}
		return rows, err
	})
}

func snapshotsCommand() *cobra.Command {
	type row struct {
		Snapshot  int64     `json:"snapshot"`
		Time      time.Time `json:"time"`
		Freshness time.Time `json:"freshness,omitzero"`
		Step      string    `json:"step,omitempty"`
		Changes   string    `json:"changes"`
		Author    string    `json:"author,omitempty"`
		Message   string    `json:"message,omitempty"`
	}
	const columns = `{"snapshot": "BIGINT", "time": "TIMESTAMPTZ", "freshness": "TIMESTAMPTZ", "step": "VARCHAR", "changes": "VARCHAR", "author": "VARCHAR", "message": "VARCHAR"}`
	c := newLakeCommand("snapshots LAKE [TABLE]", "List a lake's commits, or those that touched a table", "  dsrun snapshots shop products")
	return listing(c, columns, func(ctx context.Context, lake *trickle.Lake, args []string) (rows []row, err error) {
		snapshots, err := lake.Snapshots(ctx, strings.Join(args, ""))
		for _, s := range snapshots {
			rows = append(rows, row{s.ID, s.Time, s.Freshness, s.Step, s.Changes, s.Author, s.Message})
		}
		return rows, err
	})
}

func consumersCommand() *cobra.Command {
	type row struct {
		Consumer string    `json:"consumer"`
		Table    string    `json:"table"`
		Snapshot int64     `json:"snapshot"`
		Behind   int       `json:"behind"`
		Since    time.Time `json:"behind_since,omitzero"`
		IsFull   bool      `json:"is_full"`
	}
	const columns = `{"consumer": "VARCHAR", "table": "VARCHAR", "snapshot": "BIGINT", "behind": "BIGINT", "behind_since": "TIMESTAMPTZ", "is_full": "BOOLEAN"}`
	c := newLakeCommand("consumers LAKE [TABLE]", "List who reads a lake's deltas, and how many commits behind each is", "  dsrun consumers shop products")
	return listing(c, columns, func(ctx context.Context, lake *trickle.Lake, args []string) (rows []row, err error) {
		consumers, err := lake.Consumers(ctx, strings.Join(args, ""))
		for _, c := range consumers {
			rows = append(rows, row{c.Name, c.Table, c.Snapshot, c.Behind, c.Since, c.IsFull})
		}
		return rows, err
	})
}
