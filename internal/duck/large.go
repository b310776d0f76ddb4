package duck

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// FewRows is the most rows of a result that is not worth QueryLarge.
const FewRows = 1 << 13

// QueryLarge is QueryWith for one SELECT whose result may not fit in memory. DuckDB streams that, and the rows
// spill as Rows.Add says. The statement has ended when it returns, so a late error leaves no result.
//
// DuckDB streams only a prepared statement, and binds one that reads files again when it runs. That would parse a
// footer twice, and lose what the first binding has read of a pipe. So a query without parameters is itself the
// parameter of query(), which cannot be bound before it has its value.
func (c *Conn) QueryLarge(ctx context.Context, sql string, args []Arg) (*Rows, error) {
	if len(args) > 0 {
		return c.stream(ctx, sql, args)
	}
	// An error's excerpt is cut from the outer statement, at a position in the inner one. So the outer has a copy of
	// the query in a comment, and in both the query starts the second line, at the same position.
	const call = "FROM system.main.query($1) /*"
	quoted, inner := sql, strings.Repeat(" ", len(call))+"\n"+sql
	if strings.Contains(sql, "/*") || strings.Contains(sql, "*/") {
		quoted = ""
	}
	rows, err := c.stream(ctx, call+"\n"+quoted+"\n*/", []Arg{{Name: "1", Type: plan.Type{Kind: plan.Varchar}, Value: plan.Value{Text: inner}}})
	if quoted == "" {
		err = Unquoted(err)
	} else if failure, ok := errors.AsType[*Error](err); ok {
		failure.Message = oneLineUp(failure.Message)
	}
	if err == nil && mayBeRenamed(rows.Names) {
		if names, err := c.Names(ctx, sql); err == nil && len(names) == len(rows.Names) {
			rows.Names = names
		}
	}
	return rows, err
}

var excerptPattern = regexp.MustCompile(`\n\nLINE (\d+): (.*)\n( *\^+)$`)

// oneLineUp lowers the number of the line in an error's excerpt, and keeps the marks under their place.
func oneLineUp(message string) string {
	match := excerptPattern.FindStringSubmatch(message)
	if match == nil {
		return message
	}
	line, _ := strconv.Atoi(match[1])
	if line < 2 { // it is of the call
		return withoutExcerpt(message)
	}
	number := strconv.Itoa(line - 1)
	return fmt.Sprintf("%s\n\nLINE %s: %s\n%s", strings.TrimSuffix(message, match[0]), number, match[2], match[3][len(match[1])-len(number):])
}

var numberedName = regexp.MustCompile(`(?s)^(.*)_\d+$`)

// mayBeRenamed reports whether a subquery may have numbered a column, for having the name of an earlier one.
func mayBeRenamed(names []string) bool {
	for i, name := range names {
		match := numberedName.FindStringSubmatch(name)
		if match != nil && slices.ContainsFunc(names[:i], func(earlier string) bool { return sqltext.SameName(earlier, match[1]) }) {
			return true
		}
	}
	return false
}

func (c *Conn) stream(ctx context.Context, sql string, args []Arg) (*Rows, error) {
	var statement duckdb.PreparedStatement
	defer duckdb.DestroyPrepare(&statement)
	if err := c.prepareWith(ctx, sql, args, &statement); err != nil {
		return nil, err
	}
	var rows *Rows
	err := c.interruptible(ctx, func() (err error) {
		var result duckdb.Result
		defer duckdb.DestroyResult(&result)
		if duckdb.ExecutePreparedStreaming(statement, &result) != duckdb.StateSuccess {
			return c.db.failure(duckdb.ResultError(&result), duckdb.ResultErrorType(&result))
		}
		if rows, err = c.db.rowsFor(&result); err != nil {
			return err
		}
		p := packer{rows: rows}
		for chunk := duckdb.FetchChunk(result); chunk.Ptr != nil; chunk = duckdb.FetchChunk(result) {
			if p.add(chunk); rows.overflow.failure != nil {
				break
			}
		}
		p.close()
		if message := duckdb.ResultError(&result); message != "" {
			return c.db.failure(message, duckdb.ResultErrorType(&result))
		}
		return rows.overflow.failure
	})
	if err != nil {
		rows.Release()
		return nil, err
	}
	return rows, nil
}

// packer adds streamed chunks to rows. A filter may leave a row in each, and a chunk has the memory of a full one
// whatever it holds, so those that are less than half full are copied together.
type packer struct {
	rows *Rows
	// open is the chunk that is being filled, and has count rows.
	open  duckdb.DataChunk
	count duckdb.IdxT
	// all selects every row of a chunk.
	all duckdb.SelectionVector
}

func (p *packer) add(chunk duckdb.DataChunk) {
	size, capacity := duckdb.DataChunkGetSize(chunk), duckdb.VectorSize()
	if p.count+size > capacity {
		p.flush()
	}
	if p.count == 0 && (size >= capacity/2 || p.rows.count == 0) {
		p.rows.Add(chunk)
		return
	}
	defer duckdb.DestroyDataChunk(&chunk)
	if p.all.Ptr == nil {
		var selected []uint32
		p.all, selected = flat.NewSelection(int(capacity))
		for i := range selected {
			selected[i] = uint32(i)
		}
	}
	if p.open.Ptr == nil {
		p.open = duckdb.CreateDataChunk(p.rows.Types)
	}
	for i := range duckdb.IdxT(len(p.rows.Types)) {
		duckdb.VectorCopySel(duckdb.DataChunkGetVector(chunk, i), duckdb.DataChunkGetVector(p.open, i), p.all, size, 0, p.count)
	}
	p.count += size
	duckdb.DataChunkSetSize(p.open, p.count)
}

func (p *packer) flush() {
	if p.open.Ptr != nil {
		p.rows.Add(p.open)
	}
	p.open, p.count = duckdb.DataChunk{}, 0
}

func (p *packer) close() {
	if p.flush(); p.all.Ptr != nil {
		duckdb.DestroySelectionVector(&p.all)
	}
}
