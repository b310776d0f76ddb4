package catalogdb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/mattn/go-sqlite3"
	"golang.org/x/sys/unix"
)

// A SQLite catalog in WAL mode is read through two files beside it, which the last connection to close
// removes. A reader without write permission can use them but not make them. So it connects afresh for
// each transaction, and holds SQLite's shared lock on the catalog's own file throughout, which keeps
// anyone from removing them.
//
// If there is a log, SQLite reads as usual. If not, the file has every commit, and is read as immutable.
// Only a writer that has made a log changes it, and that log would still be there at the end. The
// transaction is then repeated, whatever came of it.

// errRewritten marks a transaction that may have read a catalog while its file was being changed.
var errRewritten = errors.New("a writer opened the catalog while it was being read")

// mayWrite reports whether this process can write a catalog, or make it.
func mayWrite(path string) bool {
	denied := func(path string) bool {
		err := unix.Access(path, unix.W_OK)
		return err != nil && !errors.Is(err, fs.ErrNotExist)
	}
	return !denied(path) && (!denied(filepath.Dir(path)) || unix.Access(path+"-wal", unix.W_OK) == nil)
}

// openReadOnly opens a catalog that this process cannot write.
func openReadOnly(path, options string) (*sql.DB, error) {
	path, err := filepath.EvalSymlinks(path) // as SQLite does, to find the log
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(readOnlyConnector{path, options})
	db.SetMaxIdleConns(0)
	return db, nil
}

type readOnlyConnector struct{ path, options string }

func (readOnlyConnector) Driver() driver.Driver { return &sqlite3.SQLiteDriver{} }

func (c readOnlyConnector) Connect(ctx context.Context) (_ driver.Conn, err error) {
	conn := &readOnlyConn{}
	if conn.file, err = os.Open(c.path); err != nil {
		return nil, err
	}
	if err := conn.open(ctx, c); err != nil {
		return nil, errors.Join(err, conn.file.Close())
	}
	return conn, nil
}

// readOnlyConn serves one transaction.
type readOnlyConn struct {
	*sqlite3.SQLiteConn
	// file holds the lock.
	file      *os.File
	immutable bool
}

func (c *readOnlyConn) open(ctx context.Context, from readOnlyConnector) error {
	// These are the bytes that SQLite's file format sets aside for readers' locks, and where it marks WAL mode.
	const sharedFirst, sharedSize, versionOffset, walVersion = 1<<30 + 2, 510, 18, 2
	err := unix.FcntlFlock(c.file.Fd(), setLock, &unix.Flock_t{Type: unix.F_RDLCK, Start: sharedFirst, Len: sharedSize})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return sqlite3.Error{Code: sqlite3.ErrBusy}
	} else if err != nil {
		return fmt.Errorf("lock %s for reading: %w", from.path, err)
	}
	var version [1]byte
	if _, err := c.file.ReadAt(version[:], versionOffset); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	options := from.options + "&mode=ro&readonly_shm=1"
	if c.immutable = version[0] == walVersion && !c.logged(); c.immutable {
		options += "&immutable=1"
	}
	// A writer that has only just made the log is yet to make its index.
	const mostTries = 500
	for tries := 1; ; tries++ {
		conn, err := from.Driver().Open((&url.URL{Scheme: "file", Path: from.path, RawQuery: options}).String())
		e, _ := errors.AsType[sqlite3.Error](err)
		switch {
		case err == nil:
			c.SQLiteConn = conn.(*sqlite3.SQLiteConn)
			return nil
		case c.immutable && c.logged():
			return errRewritten
		case e.Code != sqlite3.ErrCantOpen && e.Code != sqlite3.ErrReadonly || ctx.Err() != nil:
			return err
		case tries == mostTries:
			return fmt.Errorf("%s has a log that cannot be read without write permission; open the lake once with that: %w", from.path, err)
		}
		time.Sleep(2 * time.Millisecond)
	}
}

func (c *readOnlyConn) logged() bool {
	_, err := os.Lstat(c.file.Name() + "-wal")
	return !errors.Is(err, fs.ErrNotExist)
}

func (c *readOnlyConn) Close() error { return errors.Join(c.SQLiteConn.Close(), c.file.Close()) }

// confirmRead fails if what a connection has read may not be one state of the catalog.
func confirmRead(conn *sql.Conn) error {
	var rewritten bool
	_ = conn.Raw(func(raw any) error { // only a server's connection can have been closed
		c, readOnly := raw.(*readOnlyConn)
		rewritten = readOnly && c.immutable && c.logged()
		return nil
	})
	if rewritten {
		return errRewritten
	}
	return nil
}
