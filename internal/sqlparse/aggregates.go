package sqlparse

import (
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// aggregates lists DuckDB's aggregate functions, and its macros that call one, in order.
var aggregates = strings.Fields(`
	any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null arg_max_nulls_last arg_min
	arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and bit_or bit_xor bitstring_agg bool_and bool_or
	combine_aggr corr count count_if count_star countif covar_pop covar_samp decimal_average entropy favg first fsum geomean
	geometric_mean group_concat histogram histogram_exact histogram_values json_group_array json_group_object
	json_group_structure kahan_sum kurtosis kurtosis_pop last list listagg lttb mad max max_by mean median min min_by mode
	product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx
	regr_sxy regr_syy reservoir_quantile sem skewness stddev stddev_pop stddev_samp string_agg sum sum_no_overflow sumkahan
	var_pop var_samp variance variant_group_array variant_group_object wavg weighted_avg`)

// MayMerge reports whether SQL has a word by which a query may aggregate, remove duplicates or sort. Unless
// it has, or a view or a macro that it uses does, no part of it can be split.
func MayMerge(sql string) bool {
	var before Token
	for t := range Lex(sql) {
		if t.Is("GROUP", "HAVING", "DISTINCT", "ORDER", "OVER", "PIVOT", "PIVOT_WIDER", "SUMMARIZE") {
			return true
		}
		if t.Is("(") && before.IsName() {
			if _, found := slices.BinarySearch(aggregates, sqltext.Fold(before.Unquoted())); found {
				return true
			}
		}
		before = t
	}
	return false
}
