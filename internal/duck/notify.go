package duck

// Notify returns a SQL condition that always holds, and tells note of the rows for which it is evaluated.
// DuckDB's threads call note at once.
func (s *Scope) Notify(note func(rows int)) string {
	return s.Ask(func(_, _ []int64, verdicts []bool) {
		for i := range verdicts {
			verdicts[i] = true
		}
		note(len(verdicts))
	}, "0", "0")
}
