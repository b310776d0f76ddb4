package ducksplit

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	duckdb "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit/internal/device"
	"github.com/ducksplit/ducksplit/internal/host"
)

func init() { sql.Register("ducksplit", sqlDriver{}) }

type sqlDriver struct{}

// Open is never called by database/sql, which prefers OpenConnector.
func (sqlDriver) Open(string) (driver.Conn, error) {
	return nil, errors.New("ducksplit: use sql.Open or NewConnector")
}

func (sqlDriver) OpenConnector(dsn string) (driver.Connector, error) {
	return NewConnector(dsn, Options{})
}

// connector is duckdb-go's, with an engine in the same database.
type connector struct {
	stock *duckdb.Connector
	// engine is nil if the database cannot have one.
	engine *Engine
	// alterations counts the statements that may have changed a connection's state or the catalog.
	alterations atomic.Int64

	mu sync.Mutex
	// views is as of some number of alterations. If it is stale, a query merely is not split.
	views     map[string]bool
	viewsAsOf int64
}

// NewConnector returns what sql.Open("ducksplit", dsn) uses, for sql.OpenDB, with options for its engine.
//
// The data source names, statements, arguments, results and errors are those of duckdb-go, which
// runs everything but the queries over Parquet files that a device takes part in. Those are not
// split within a transaction, or on a connection with temporary objects or settings of its own.
// Options.Text and Options.Lake do not apply.
//
// A connection, as sql.Conn.Raw gives it, has a method Unwrap() driver.Conn that returns duckdb-go's.
func NewConnector(dsn string, opts Options) (driver.Connector, error) {
	if opts.Lake.Folder != "" {
		return nil, errors.New("the driver does not read lakes: use Open")
	}
	stock, err := duckdb.NewConnector(dsn, nil)
	if err != nil {
		return nil, err
	}
	engine, err := open(context.Background(), opts, stock)
	if errors.Is(err, host.ErrNoGuest) && !opts.Device.specific() {
		opts.withDefaults().Logger.Warn("DuckDB will run every query alone", "cause", err.Error())
	} else if err != nil {
		return nil, errors.Join(err, stock.Close())
	}
	return &connector{stock: stock, engine: engine}, nil
}

func (*connector) Driver() driver.Driver { return sqlDriver{} }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	stock, err := c.stock.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &sqlConn{Conn: stock.(*duckdb.Conn), connector: c, alike: true}, nil
}

func (c *connector) Close() (err error) {
	if c.engine != nil {
		err = c.engine.Close()
	}
	return errors.Join(err, c.stock.Close())
}

// maySplit is a quick test, which spares other queries the cost of being bound twice.
func (c *connector) maySplit(ctx context.Context, query string) bool {
	if c.engine == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := c.alterations.Load(); c.views == nil || c.viewsAsOf != now {
		views, err := c.engine.db.Views(ctx)
		if err != nil {
			return false
		}
		c.views, c.viewsAsOf = views, now
	}
	return host.MayReadParquet(query, c.views)
}

// split runs a query with a device. It returns no rows if DuckDB is to run it instead, which then also
// reports any error in it in its own way.
func (c *connector) split(ctx context.Context, query string, args []Arg) (*host.Rows, error) {
	e, start := c.engine, time.Now()
	if err := e.db.Reconsider(ctx); err != nil {
		return nil, ctx.Err()
	}
	p, err := e.executor.Prepare(ctx, query, hostArgs(args)...)
	if err != nil || !p.Stock() || !p.Splittable() || !e.wantsDevice(p) {
		return nil, ctx.Err()
	}
	rows, report, err := e.execute(ctx, p, QueryOptions{}, start)
	if errors.Is(err, device.ErrFault) {
		return nil, err
	}
	if err != nil {
		return nil, ctx.Err()
	}
	if to, wanted := ctx.Value(reportKey{}).(*Report); wanted {
		*to = report
	}
	return rows, nil
}

type reportKey struct{}

// WithReport returns a context in which a query of the database/sql driver fills in a report, if a
// device was chosen for it.
func WithReport(ctx context.Context, report *Report) context.Context {
	return context.WithValue(ctx, reportKey{}, report)
}
