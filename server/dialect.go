package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql/schema_ref"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/ducksplit/ducksplit/internal/confine"
	"github.com/ducksplit/ducksplit/internal/duck"
)

// newFlightSQL returns the commands of a server, which know what drivers ask about its SQL.
func newFlightSQL(s *Server) (*flightSQL, error) {
	f := &flightSQL{Server: s}
	f.Alloc = memory.DefaultAllocator
	version := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(build.Main.Version, version)
	}
	return f, errors.Join(
		declare(f, map[flightsql.SqlInfo]string{
			flightsql.SqlInfoFlightSqlServerName: "ducksplit", flightsql.SqlInfoFlightSqlServerVersion: version + ", DuckDB " + duck.Version(),
			flightsql.SqlInfoFlightSqlServerArrowVersion: arrow.PkgVersion, flightsql.SqlInfoIdentifierQuoteChar: `"`,
			flightsql.SqlInfoSearchStringEscape: `\`, flightsql.SqlInfoExtraNameChars: "",
			flightsql.SqlInfoCatalogTerm: "database", flightsql.SqlInfoSchemaTerm: "schema", flightsql.SqlInfoProcedureTerm: "macro",
		}),
		declare(f, all(true,
			flightsql.SqlInfoFlightSqlServerReadOnly, flightsql.SqlInfoFlightSqlServerSql, flightsql.SqlInfoFlightSqlServerCancel,
			flightsql.SqlInfoAllTablesAreASelectable, flightsql.SqlInfoSupportsColumnAliasing, flightsql.SqlInfoNullPlusNullIsNull,
			flightsql.SqlInfoSupportsTableCorrelationNames, flightsql.SqlInfoSupportsExpressionsInOrderBy, flightsql.SqlInfoSupportsOrderByUnrelated,
			flightsql.SqlInfoSupportsLikeEscapeClause, flightsql.SqlInfoSupportsNonNullableColumns, flightsql.SqlInfoCatalogAtStart,
			flightsql.SqlInfoCorrelatedSubqueriesSupported, flightsql.SqlInfoMaxRowSizeIncludesBlobs,
		)),
		declare(f, all(false,
			flightsql.SqlInfoFlightSqlServerSubstrait, flightsql.SqlInfoFlightSqlServerBulkIngestion, flightsql.SqlInfoDDLCatalog, flightsql.SqlInfoDDLSchema,
			flightsql.SqlInfoDDLTable, flightsql.SqlInfoSupportsDifferentTableCorrelationNames, flightsql.SqlInfoSupportsIntegrityEnhancementFacility,
			flightsql.SqlInfoSelectForUpdateSupported, flightsql.SqlInfoStoredProceduresSupported, flightsql.SqlInfoTransactionsSupported,
			flightsql.SqlInfoDataDefinitionCausesTransactionCommit, flightsql.SqlInfoDataDefinitionsInTransactionsIgnored,
			flightsql.SqlInfoBatchUpdatesSupported, flightsql.SqlInfoSavePointsSupported, flightsql.SqlInfoNamedParametersSupported,
			flightsql.SqlInfoLocatorsUpdateCopy, flightsql.SqlInfoStoredFunctionsUsingCallSyntaxSupported,
		)),
		declare(f, map[flightsql.SqlInfo]int32{
			flightsql.SqlInfoFlightSqlServerTransaction: int32(flightsql.SqlTransactionNone), flightsql.SqlInfoNullOrdering: int32(flightsql.SqlNullOrderingSortAtEnd),
			flightsql.SqlInfoIdentifierCase:       int32(flightsql.SqlCaseSensitivityCaseInsensitive),
			flightsql.SqlInfoQuotedIdentifierCase: int32(flightsql.SqlCaseSensitivityCaseInsensitive),
			// These are masks: every kind of GROUP BY, subquery, union and outer join, core SQL, and results that go forwards.
			flightsql.SqlInfoSupportedGroupBy: 0b11, flightsql.SqlInfoSupportedSubqueries: 0b1111, flightsql.SqlInfoSupportedUnions: 0b11,
			flightsql.SqlInfoOuterJoinsSupportLevel: 0b110, flightsql.SqlInfoSupportedGrammar: 0b11, flightsql.SqlInfoANSI92SupportedLevel: 0b1,
			flightsql.SqlInfoSupportedResultSetTypes: 0b10,
		}),
		declare(f, all[int32](0,
			flightsql.SqlInfoSchemasSupportedActions, flightsql.SqlInfoCatalogsSupportedActions, flightsql.SqlInfoSupportedPositionedCommands,
			flightsql.SqlInfoDefaultTransactionIsolation, flightsql.SqlInfoSupportedTransactionsIsolationlevels,
		)),
		declare(f, map[flightsql.SqlInfo]int64{flightsql.SqlInfoMaxStatementLen: confine.MaxBytes, flightsql.SqlInfoMaxRowSize: maxRowBytes, flightsql.SqlInfoMaxStatements: maxRuns}),
		declare(f, all[int64](0, // no limit
			flightsql.SqlInfoMaxBinaryLiteralLen, flightsql.SqlInfoMaxCharLiteralLen, flightsql.SqlInfoMaxColumnNameLen, flightsql.SqlInfoMaxColumnsInGroupBy,
			flightsql.SqlInfoMaxColumnsInIndex, flightsql.SqlInfoMaxColumnsInOrderBy, flightsql.SqlInfoMaxColumnsInSelect, flightsql.SqlInfoMaxColumnsInTable,
			flightsql.SqlInfoMaxConnections, flightsql.SqlInfoMaxCursorNameLen, flightsql.SqlInfoMaxIndexLen, flightsql.SqlInfoDBSchemaNameLen,
			flightsql.SqlInfoMaxProcedureNameLen, flightsql.SqlInfoMaxCatalogNameLen, flightsql.SqlInfoMaxTableNameLen, flightsql.SqlInfoMaxTablesInSelect,
			flightsql.SqlInfoMaxUsernameLen,
		)),
		declare(f, map[flightsql.SqlInfo][]string{
			flightsql.SqlInfoKeywords:          {"ANTI", "ASOF", "DESCRIBE", "ILIKE", "LIMIT", "OFFSET", "PIVOT", "POSITIONAL", "QUALIFY", "SEMI", "SUMMARIZE", "UNPIVOT"},
			flightsql.SqlInfoNumericFunctions:  {"ABS", "CEILING", "EXP", "FLOOR", "LOG10", "POWER", "ROUND", "SIGN", "SQRT"},
			flightsql.SqlInfoStringFunctions:   {"CONCAT", "LCASE", "LEFT", "LENGTH", "LTRIM", "REPLACE", "RIGHT", "RTRIM", "SUBSTRING", "UCASE"},
			flightsql.SqlInfoSystemFunctions:   {"IFNULL"},
			flightsql.SqlInfoDateTimeFunctions: {"DAYOFMONTH", "HOUR", "MINUTE", "MONTH", "NOW", "QUARTER", "SECOND", "WEEK", "YEAR"},
		}),
	)
}

type infoValue interface {
	string | bool | int32 | int64 | []string
}

func all[T infoValue](value T, names ...flightsql.SqlInfo) map[flightsql.SqlInfo]T {
	values := map[flightsql.SqlInfo]T{}
	for _, name := range names {
		values[name] = value
	}
	return values
}

func declare[T infoValue](f *flightSQL, values map[flightsql.SqlInfo]T) (err error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		f.declared, err = append(f.declared, uint32(name)), errors.Join(err, f.RegisterSqlInfo(name, values[name]))
	}
	return err
}

type infoNames []uint32

func (n infoNames) GetInfo() []uint32 { return n }

// DoGetSqlInfo leaves out what the server has not declared, where arrow-go would fail.
func (f *flightSQL) DoGetSqlInfo(ctx context.Context, cmd flightsql.GetSqlInfo) (*arrow.Schema, <-chan flight.StreamChunk, error) { //nolint:revive // arrow-go's name
	names := slices.DeleteFunc(slices.Clone(f.declared), func(name uint32) bool { return len(cmd.GetInfo()) > 0 && !slices.Contains(cmd.GetInfo(), name) })
	if len(names) == 0 {
		return streamOf(schema_ref.SqlInfo)
	}
	return f.BaseServer.DoGetSqlInfo(ctx, infoNames(names))
}

// sqlType is a row of JDBC's getTypeInfo.
type sqlType struct {
	Name string `json:"type_name"`
	// Code is from java.sql.Types.
	Code  int32  `json:"data_type"`
	Size  int32  `json:"column_size,omitempty"`
	Quote string `json:"literal_prefix,omitempty"`
}

// sqlTypes are in the order of their codes.
var sqlTypes = []sqlType{
	{"BOOLEAN", -7, 1, ""}, {"TINYINT", -6, 3, ""}, {"BIGINT", -5, 19, ""}, {"BLOB", -3, 0, "'"}, {"DECIMAL", 3, 38, ""}, {"INTEGER", 4, 10, ""},
	{"SMALLINT", 5, 5, ""}, {"FLOAT", 7, 7, ""}, {"DOUBLE", 8, 15, ""}, {"VARCHAR", 12, 0, "'"}, {"DATE", 91, 10, "'"}, {"TIME", 92, 15, "'"}, {"TIMESTAMP", 93, 26, "'"},
}

func (*flightSQL) GetFlightInfoXdbcTypeInfo(_ context.Context, _ flightsql.GetXdbcTypeInfo, desc *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return metadataInfo(schema_ref.XdbcTypeInfo, desc)
}

func (*flightSQL) DoGetXdbcTypeInfo(_ context.Context, cmd flightsql.GetXdbcTypeInfo) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	const nullable, searchable = 1, 3
	type row struct {
		sqlType
		SameCode      int32  `json:"sql_data_type"`
		Suffix        string `json:"literal_suffix,omitempty"`
		Nullable      int32  `json:"nullable"`
		Searchable    int32  `json:"searchable"`
		CaseSensitive bool   `json:"case_sensitive"`
		FixedScale    bool   `json:"fixed_prec_scale"`
	}
	rows := []row{}
	for _, t := range sqlTypes {
		if code := cmd.GetDataType(); code == nil || *code == t.Code {
			rows = append(rows, row{t, t.Code, t.Quote, nullable, searchable, t.Name == "VARCHAR", false})
		}
	}
	text, err := json.Marshal(rows)
	if err != nil {
		return nil, nil, err
	}
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema_ref.XdbcTypeInfo, bytes.NewReader(text))
	chunks := make(chan flight.StreamChunk, 1)
	chunks <- flight.StreamChunk{Data: batch, Err: err}
	close(chunks)
	return schema_ref.XdbcTypeInfo, chunks, nil
}
