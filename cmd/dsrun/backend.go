package main

import (
	"context"
	"errors"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
)

// backend is where statements run: in this process, or on a server.
type backend interface {
	query(ctx context.Context, sql string, opts ducksplit.QueryOptions, params cli.Params) (queryResult, error)
	// open closes the session's database file, if it has one, and opens another, if that is not the zero one.
	open(context.Context, cli.DatabaseFile) error
	Tables(context.Context) ([]ducksplit.Table, error)
	Resident(context.Context) ([]ducksplit.ResidentColumn, error)
}

type queryResult interface {
	cli.Printable
	Report() ducksplit.Report
}

// local is the backend of this process.
type local struct {
	*ducksplit.Engine
	database cli.DatabaseFile
}

func (l *local) query(ctx context.Context, sql string, opts ducksplit.QueryOptions, params cli.Params) (queryResult, error) {
	return l.Query(ctx, sql, opts, params.Of(sql)...)
}

// open goes back to the earlier file if it fails. That is closed first, since both may have the same name.
func (l *local) open(ctx context.Context, database cli.DatabaseFile) error {
	if err := l.database.Close(ctx, l.Engine); err != nil {
		return err
	}
	if err := database.Open(ctx, l.Engine); err != nil {
		return errors.Join(err, l.database.Open(context.WithoutCancel(ctx), l.Engine))
	}
	l.database = database
	return nil
}
