package exact

import "math"

// Statistic is an aggregate of doubles that follows from a count of rows and some sums.
type Statistic struct {
	// Sums has, for each sum, the one or two arguments whose product is summed. They are numbered from 0.
	Sums [][]int
	// Least is the number of rows below which the result is NULL.
	Least int64

	compute func(count int64, sums []sum) float64
}

// Find returns the statistic that DuckDB has under a name, in lower case.
func Find(name string) (Statistic, bool) {
	s, found := statistics[name]
	return s, found
}

var statistics = map[string]Statistic{
	"sum":         {[][]int{{0}}, 1, func(_ int64, s []sum) float64 { return s[0].value() }},
	"avg":         {[][]int{{0}}, 1, func(n int64, s []sum) float64 { return s[0].value() / float64(n) }},
	"var_pop":     spread(0, false),
	"var_samp":    spread(1, false),
	"stddev_pop":  spread(0, true),
	"stddev_samp": spread(1, true),
	"covar_pop":   covariance(0),
	"covar_samp":  covariance(1),
	"corr":        {[][]int{{0}, {1}, {0, 1}, {0, 0}, {1, 1}}, 1, correlation},
}

// centred returns the sum of the products of two columns' distances from their means. The textbook's
// formula loses nothing here, since only its result is rounded.
func centred(n int64, x, y, xy sum) float64 {
	if !x.finite() || !y.finite() {
		return math.NaN()
	}
	return xy.times(integer(n)).plus(x.times(y.number).times(integer(-1))).over(n)
}

// variance divides by the count less some lost degrees of freedom. As in DuckDB, one value never varies, even NaN.
func variance(n, lost int64, x, xx sum) float64 {
	if n == 1 {
		return 0
	}
	return centred(n, x, x, xx) / float64(n-lost)
}

func spread(lost int64, root bool) Statistic {
	return Statistic{[][]int{{0}, {0, 0}}, 1 + lost, func(n int64, s []sum) float64 {
		if root {
			return math.Sqrt(variance(n, lost, s[0], s[1]))
		}
		return variance(n, lost, s[0], s[1])
	}}
}

func covariance(lost int64) Statistic {
	return Statistic{[][]int{{0}, {1}, {0, 1}}, 1 + lost, func(n int64, s []sum) float64 {
		return centred(n, s[0], s[1], s[2]) / float64(n-lost)
	}}
}

func correlation(n int64, s []sum) float64 {
	if scale := math.Sqrt(variance(n, 0, s[0], s[3])) * math.Sqrt(variance(n, 0, s[1], s[4])); scale != 0 {
		return centred(n, s[0], s[1], s[2]) / float64(n) / scale
	}
	return math.NaN()
}
