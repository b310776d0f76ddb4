package host

import (
	"context"

	"github.com/ducksplit/ducksplit/internal/bind"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/columnar"
	"github.com/ducksplit/ducksplit/internal/diff"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/transfer"
)

//revive:disable:exported These names are on their way to other packages.

type (
	Options  = catalog.Options
	Input    = catalog.Input
	Fielded  = catalog.Versioned
	FieldID  = catalog.FieldID
	AtClause = sqlparse.AtClause
	Reader   = transfer.Reader
	Rows     = duck.Rows
	Error    = duck.Error
	Field    = duck.Field
	Held     = duck.Held
	Spool    = duck.Spool
	CellKind = duck.CellKind
	Cells    = columnar.Cells
	Depot    = columnar.Pool
	Slab     = columnar.Block
	Sifted   = diff.Result
	DB       struct{ *catalog.DB }
	Scratch  struct {
		*duck.Scratch
		db *catalog.DB
	}
	Scope struct {
		*duck.Scope
		Scratch *Scratch
	}
	Piece = columnar.Piece
)

const (
	OpaqueCells   = duck.OpaqueCells
	SignedCells   = duck.SignedCells
	UnsignedCells = duck.UnsignedCells
	FloatCells    = duck.FloatCells
	TextCells     = duck.TextCells
)

var (
	Names            = catalog.Names
	Statements       = sqlparse.Statements
	ReplaceAtClauses = sqlparse.ReplaceAtClauses
	NewReader        = transfer.NewReader
	OpenFile         = duck.OpenFile
	ParquetFormat    = duck.ParquetFormat
	ReadParquet      = duck.ReadParquet
	Concatenate      = columnar.Concatenate
	LendCells        = columnar.ExposeCells
	LendPicked       = columnar.ExposePicked
)

func Open(opts Options) (*DB, error) {
	db, err := catalog.Open(opts)
	if err != nil {
		return nil, err
	}
	return &DB{db}, nil
}

func (db *DB) LendBatches(b *source.Batches) (string, func()) {
	return transfer.ExposeBatches(db.DB.DB, b)
}

func (db *DB) NewScratch(ctx context.Context) (*Scratch, error) {
	s, err := db.DB.NewScratch(ctx)
	return &Scratch{s, db.DB}, err
}

func (s *Scratch) NewScope() *Scope        { return &Scope{s.Scratch.NewScope(), s} }
func (s *Scratch) LendThreads(n int) error { return s.db.ReserveThreads(n) }
func (s *Scope) NewScope() *Scope          { return s.Scratch.NewScope() }
func (s *Scope) NewDepot() *Depot          { return columnar.NewPool(s.Scope) }
func (s *Scope) Sift(ctx context.Context, fresh, old string) (Sifted, error) {
	return diff.Rows(ctx, s.Scope, fresh, old)
}
func (s *Scope) OpenInput(ctx context.Context, in Input) (string, error) {
	return s.Scratch.db.OpenInput(ctx, s.Scope, in)
}

func (db *DB) Bind(ctx context.Context, sql string) (*bind.Statement, error) {
	return bind.Bind(ctx, db.DB, sql)
}
func (db *DB) Run(ctx context.Context, s *bind.Statement) (*Rows, error) { return s.Run(ctx) }
