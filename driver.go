package ducksplit

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	duckdb "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/intercept"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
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
	opts  Options
	// engine is nil if the database cannot have one.
	engine *Engine
	// exclusive says that the database is new, and that only this connector's connections can reach it.
	exclusive bool
	log       alterationLog
	declined  declined

	mu sync.Mutex
	// views is as of some number of alterations. If it is stale, a query merely is not split.
	views     map[string]bool
	viewsAsOf int64
	// sessions holds one for each clock that a connection has set.
	sessions map[catalog.Clock]*Session
}

// NewConnector returns what sql.Open("ducksplit", dsn) uses, for sql.OpenDB, with options for its engine.
//
// The data source names, statements, arguments, results and errors are those of duckdb-go, which
// runs everything but the queries over Parquet files that a device takes part in. Those are not
// split within a transaction, or on a connection with temporary objects or settings of its own, other than its time zone and calendar.
// A query that calls a user-defined function is left to duckdb-go, and DuckDB does the rows of a device that fails.
// The engine changes none of the database's settings. Options.Memory, Options.Text and Options.Lake do not apply.
//
// The connections are duckdb-go's own, so all of its functions that take one work.
func NewConnector(dsn string, opts Options) (driver.Connector, error) {
	stock, err := duckdb.NewConnector(dsn, nil)
	if err != nil {
		return nil, err
	}
	c, err := newConnector(stock, opts)
	if err != nil {
		return nil, errors.Join(err, stock.Close())
	}
	path, settings, _ := strings.Cut(dsn, "?")
	if c.exclusive = path == "" || path == ":memory:"; settings != "" {
		c.log.counts.all++
	}
	return c, nil
}

// WrapConnector is NewConnector for a program that makes its own connector of duckdb-go's, as it must for
// a replacement scan, a log storage or a function that sets up each connection. Closing the result closes it.
func WrapConnector(stock *duckdb.Connector, opts Options) (driver.Connector, error) {
	c, err := newConnector(stock, opts)
	if err != nil {
		return nil, err
	}
	c.log.counts = alterations{all: 1, private: 1} // a new connection may have been set up in its own way
	return c, nil
}

func newConnector(stock *duckdb.Connector, opts Options) (*connector, error) {
	if opts.Lake.Folder != "" {
		return nil, errors.New("the driver does not read lakes: use Open")
	}
	c := &connector{stock: stock, opts: opts.withDefaults(), sessions: map[catalog.Clock]*Session{}}
	var err error
	if c.engine, err = open(context.Background(), opts, stock); errors.Is(err, duck.ErrOccupied) {
		err = c.doWithoutEngine(err)
	}
	return c, err
}

// doWithoutEngine returns the cause if a device was asked for, and otherwise only logs it.
func (c *connector) doWithoutEngine(cause error) error {
	if pool.Name(c.opts.Device).Specific() {
		return cause
	}
	c.opts.Logger.Warn("DuckDB will run every query alone", "cause", cause.Error())
	return nil
}

func (*connector) Driver() driver.Driver { return sqlDriver{} }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	stock, err := c.stock.Connect(ctx)
	if err != nil || c.engine == nil {
		return stock, err
	}
	conn := stock.(*duckdb.Conn)
	if err := intercept.Watch(conn, &watcher{conn: conn, connector: c, alike: true}); err != nil && c.doWithoutEngine(err) != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (c *connector) Close() (err error) {
	if c.engine != nil {
		err = c.engine.Close()
	}
	return errors.Join(err, c.stock.Close())
}

// maySplit is a quick test, which spares other queries the cost of being bound twice.
func (c *connector) maySplit(ctx context.Context, query string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := c.log.now().views; c.viewsAsOf != now || c.views == nil && !c.exclusive {
		views, err := c.engine.db.Views(ctx)
		if err != nil {
			return false
		}
		c.views, c.viewsAsOf = views, now
	}
	return sqlparse.MayReadParquet(query, c.views)
}

// split runs a query with a device. It returns no rows if DuckDB is to run it instead, which then also
// reports any error in it in its own way. But DuckDB would not notice a page that fails its checksum.
func (c *connector) split(ctx context.Context, clock catalog.Clock, query string, args []duck.Arg) (_ *duck.Rows, damage error) {
	e, start := c.engineFor(ctx, clock), time.Now()
	if e == nil {
		return nil, nil
	}
	p, err := e.executor.PrepareBriefly(ctx, query, args...)
	if err != nil || !p.Stock() {
		return nil, nil
	}
	if !p.Splittable() || !exec.WantsDevice(e.devices, p, pool.Name(e.opts.Device)) {
		if !e.insists(QueryOptions{}) {
			c.declined.add(query, p)
		}
		return nil, damageIn(p.VerifyPages(ctx))
	}
	rows, report, err := e.execute(ctx, p, QueryOptions{OnDeviceError: RerunOnHost}, start)
	if err != nil {
		return nil, damageIn(err)
	}
	if to, wanted := ctx.Value(reportKey{}).(*Report); wanted {
		*to = report
	}
	return rows, nil
}

// engineFor returns the engine in a session that has a clock, or nil if there can be none.
func (c *connector) engineFor(ctx context.Context, clock catalog.Clock) *Engine {
	const maxSessions = 64
	if clock == (catalog.Clock{}) {
		return c.engine
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.sessions[clock]; s != nil {
		return &s.engine
	} else if len(c.sessions) == maxSessions {
		return nil
	}
	s, err := c.engine.NewSession(ctx)
	if err != nil {
		return nil
	}
	for _, setting := range []string{"TimeZone = " + sqltext.Text(clock.Zone), "Calendar = " + sqltext.Text(clock.Calendar)} {
		result, err := s.Query(ctx, "SET SESSION "+setting, QueryOptions{})
		if err != nil {
			_ = s.Close() // which cannot fail
			return nil
		}
		result.Release()
	}
	c.sessions[clock] = s
	return &s.engine
}

func damageIn(err error) error {
	if errors.Is(err, source.ErrDamaged) {
		return err
	}
	return nil
}

// mayGain goes by the words of a query and of the views and macros that it uses, and by its earlier runs.
func (c *connector) mayGain(ctx context.Context, query string) bool {
	now := c.log.now()
	seen := catalog.Alterations{All: now.all, Macros: now.macros}
	if !c.exclusive { // it may have had macros from the start
		others := 1 + intercept.UnwatchedAlterations()
		seen.All, seen.Macros = seen.All+others, seen.Macros+others
	}
	if c.engine.db.Invalidate(ctx, seen) != nil || c.declined.has(ctx, query) {
		return false
	}
	texts, err := c.engine.db.WithDefinitions(ctx, query)
	return err == nil && slices.ContainsFunc(texts, sqlparse.MayMerge) && !slices.ContainsFunc(texts, callsUserFunction)
}

// callsUserFunction reports whether SQL may call one. Such a function expects the caller's connection and
// context, and may have the name of one that kernels compute themselves.
func callsUserFunction(sql string) bool {
	return intercept.HasFunctions() && slices.ContainsFunc(sqlparse.Calls(sql), intercept.IsFunction)
}

type reportKey struct{}

// WithReport returns a context in which a query of the database/sql driver fills in a report, if a
// device was chosen for it.
func WithReport(ctx context.Context, report *Report) context.Context {
	return context.WithValue(ctx, reportKey{}, report)
}

// watcher offers the queries of one of duckdb-go's connections to the engine. The connection reads the
// engine's result as a table, so that values have the same Go types either way.
type watcher struct {
	conn      *duckdb.Conn
	connector *connector
	// alike says that queries mean the same to the engine, as of some number of alterations.
	alike     bool
	clock     catalog.Clock
	alikeAsOf alterations
	// transacting is set within a transaction, and begun is the number of alterations at its start.
	transacting bool
	begun       alterations
	// left is when a query that the engine has looked at was left to run, and is zero for any other statement.
	left time.Time
}

func (w *watcher) Substitute(ctx context.Context, sql string, args []duck.Arg) (query string, end func()) {
	if w.transacting || !w.connector.maySplit(ctx, sql) {
		return "", nil
	}
	defer func() { w.left = time.Now() }()
	if !w.connector.mayGain(ctx, sql) || !w.isAlike(ctx) {
		return "", nil
	}
	result, damage := w.connector.split(ctx, w.clock, sql, args)
	if damage != nil { // duckdb-go passes on no errors but DuckDB's
		return "SELECT system.main.error(" + sqltext.Text(damage.Error()) + ")", func() {}
	} else if result == nil {
		return "", nil
	}
	query, withdraw := result.Expose()
	return query, func() {
		withdraw()
		result.Release()
	}
}

func (w *watcher) Ran(sql string) {
	if !w.left.IsZero() && time.Since(w.left) > quickRun {
		w.connector.declined.drop(sql)
	}
	w.left = time.Time{}
	log := &w.connector.log
	switch begins, ends := sqlparse.Transacts(sql); {
	case begins && !w.transacting:
		w.transacting, w.begun = true, log.now()
	case ends && w.transacting:
		// The transaction's alterations count again, now that other connections see them.
		w.transacting = false
		log.repeat(w.begun)
	case sqlparse.Alters(sql):
		log.note(sql)
	}
}

// isAlike reports whether queries mean the same on the connection as they do to the engine.
func (w *watcher) isAlike(ctx context.Context) bool {
	if now := w.connector.log.now(); w.alikeAsOf.private != now.private || !w.alike && w.alikeAsOf != now {
		alike, clock, err := w.connector.engine.db.Alike(ctx, w.conn)
		if err != nil {
			return false
		}
		w.alike, w.clock, w.alikeAsOf = alike, clock, now
	}
	return w.alike
}
