package resident

// Residency is how much of some columns a cache has.
type Residency int

// The degrees of residency.
const (
	// Absent also stands for columns that are too large to be wholly resident.
	Absent Residency = iota
	// Partly means that some is there, and that the rest would fit.
	Partly
	Wholly
)

// Residency looks for the named columns, in all but the row groups that are marked as skipped.
func (s *Cache) Residency(table *Table, names []string, skipped []bool) Residency {
	if len(names) == 0 || s.carryOver(table) != nil {
		return Absent
	}
	residency := Wholly
	for _, name := range names {
		c := s.Find(table, name)
		if c == nil || c.rows == 0 {
			return Absent
		}
		for i, u := range table.Units {
			switch {
			case c.loaded[i] || skipped[u.Group]:
			case u.End() > c.rows:
				return Absent
			default:
				residency = Partly
			}
		}
	}
	return residency
}
