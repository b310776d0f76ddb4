package server

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/util"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// parametersOf returns a statement's parameters in the order in which a client gives their values: by number,
// or else as they first appear.
func parametersOf(stmt *ducksplit.Stmt) []arrow.Field {
	number := func(f arrow.Field) int {
		n, _ := strconv.Atoi(f.Name) // a name counts as 0
		return n
	}
	return slices.SortedStableFunc(slices.Values(stmt.ParameterSchema().Fields()), func(a, b arrow.Field) int { return cmp.Compare(number(a), number(b)) })
}

// readArgs reads a row of values, which go to the parameters by their names if all have one of theirs, and else in order.
func readArgs(parameters []arrow.Field, values flight.MessageReader) (args []ducksplit.Arg, bytes int64, err error) {
	for values.Next() {
		batch := values.RecordBatch()
		switch {
		case batch.NumRows() == 0 || batch.NumCols() == 0:
			continue
		case batch.NumRows() > 1 || args != nil:
			return nil, 0, errors.New("a statement takes one row of values: run it once for each, or give a list")
		case int(batch.NumCols()) != len(parameters):
			return nil, 0, fmt.Errorf("the statement has %d parameters, and is given %d values", len(parameters), batch.NumCols())
		}
		byName := !slices.ContainsFunc(parameters, func(p arrow.Field) bool {
			return !slices.ContainsFunc(batch.Schema().Fields(), func(f arrow.Field) bool { return sqltext.SameName(p.Name, strings.TrimPrefix(f.Name, "$")) })
		})
		for i, column := range batch.Columns() {
			name := parameters[i].Name
			if byName {
				name = strings.TrimPrefix(batch.ColumnName(i), "$")
			}
			arg, err := argOf(column, 0)
			if err != nil {
				return nil, 0, fmt.Errorf("parameter $%s: %w", name, err)
			}
			args = append(args, arg.Named(name))
		}
		bytes = util.TotalRecordSize(batch)
	}
	return args, bytes, values.Err()
}

// argOf copies a value. One that no argument's type holds exactly becomes text, which takes the type that its place needs.
func argOf(column arrow.Array, i int) (none ducksplit.Arg, _ error) {
	if column.IsNull(i) || column.DataType().ID() == arrow.NULL {
		return none, nil
	}
	switch c := column.(type) {
	case *array.Date32:
		return ducksplit.Date(c.Value(i).ToTime()), nil
	case *array.Date64:
		return ducksplit.Date(c.Value(i).ToTime()), nil
	case *array.Timestamp:
		return timestampArg(c.Value(i), c.DataType().(*arrow.TimestampType)), nil
	case *array.Time32, *array.Time64, *array.Decimal32, *array.Decimal64, *array.Decimal256:
		return ducksplit.Value(c.ValueStr(i)), nil
	case *array.Decimal128:
		t := c.DataType().(*arrow.Decimal128Type)
		return ducksplit.Decimal(c.Value(i).BigInt(), int(t.Precision), int(t.Scale)), nil
	case *array.Duration:
		unit := c.DataType().(*arrow.DurationType).Unit.Multiplier()
		if span := time.Duration(c.Value(i)) * unit; span/unit == time.Duration(c.Value(i)) && span%time.Microsecond == 0 {
			return ducksplit.Value(span), nil
		}
		return none, errors.New("a duration must be whole microseconds, and less than 292 years")
	case *array.MonthDayNanoInterval:
		if v := c.Value(i); v.Nanoseconds%1000 == 0 {
			return ducksplit.Value(fmt.Sprintf("%d months %d days %d microseconds", v.Months, v.Days, v.Nanoseconds/1000)), nil
		}
		return none, errors.New("an interval must be whole microseconds")
	case *array.Dictionary:
		return argOf(c.Dictionary(), c.GetValueIndex(i))
	case array.ListLike:
		start, end := c.ValueOffsets(i)
		items := array.NewSlice(c.ListValues(), start, end)
		defer items.Release()
		if items.Len() == 0 {
			return ducksplit.List[string](), nil
		} else if items.NullN() > 0 {
			return none, errors.New("a list may not hold NULL")
		}
		return scalars(items, 0, true)
	}
	return scalars(column, i, false)
}

func timestampArg(value arrow.Timestamp, t *arrow.TimestampType) ducksplit.Arg {
	switch moment := value.ToTime(t.Unit); {
	case moment.Nanosecond()%1000 != 0 && t.TimeZone == "":
		return ducksplit.Value(moment.Format("2006-01-02 15:04:05.999999999"))
	case moment.Nanosecond()%1000 != 0:
		return ducksplit.Value(moment.Format(time.RFC3339Nano))
	case t.TimeZone == "":
		return ducksplit.Timestamp(moment)
	default:
		return ducksplit.TimestampTZ(moment)
	}
}

// scalars returns value i of a column of booleans, numbers, text or bytes, or else the list of them all.
func scalars(column arrow.Array, i int, all bool) (ducksplit.Arg, error) {
	switch c := column.(type) {
	case *array.Boolean:
		return pick(c.Value, c.Len(), i, all), nil
	case *array.Int8:
		return pick(c.Value, c.Len(), i, all), nil
	case *array.Int16:
		return pick(c.Value, c.Len(), i, all), nil
	case *array.Int32:
		return pick(c.Value, c.Len(), i, all), nil
	case *array.Int64:
		return pick(c.Value, c.Len(), i, all), nil
	case *array.Uint8:
		return pick(c.Value, c.Len(), i, all), nil
	case *array.Uint16:
		return pick(c.Value, c.Len(), i, all), nil
	case *array.Uint32:
		return pick(c.Value, c.Len(), i, all), nil
	case *array.Uint64:
		return pick(c.Value, c.Len(), i, all), nil
	case *array.Float32:
		return pick(c.Value, c.Len(), i, all), nil
	case *array.Float64:
		return pick(c.Value, c.Len(), i, all), nil
	case interface{ Value(int) string }:
		return pick(func(i int) string { return strings.Clone(c.Value(i)) }, column.Len(), i, all), nil
	case interface{ Value(int) []byte }:
		return pick(c.Value, column.Len(), i, all), nil
	}
	return ducksplit.Arg{}, fmt.Errorf("a value cannot be of the type %s: give it as text, and cast it in the query", column.DataType())
}

func pick[T ducksplit.Scalar](value func(int) T, count, i int, all bool) ducksplit.Arg {
	if !all {
		return ducksplit.Value(value(i))
	}
	var values []T
	for i := range count {
		values = append(values, value(i))
	}
	return ducksplit.List(values...)
}
