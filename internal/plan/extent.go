package plan

import "fmt"

const (
	// maxDepth keeps a plan that is printed as SQL within DuckDB's own depth of 1,000.
	maxDepth = 256
	// maxOperations counts the uses of functions and columns, once inner queries' expressions stand
	// wherever their names did.
	maxOperations = 20_000
)

// CheckExtent refuses expressions that are too large.
func CheckExtent(operations, depth int) error {
	switch {
	case depth > maxDepth:
		return fmt.Errorf("the query's expressions nest more than %d deep", maxDepth)
	case operations > maxOperations:
		return fmt.Errorf("the query's expressions have more than %d operations", maxOperations)
	}
	return nil
}

// CheckExtent is the function of that name for one expression. It stops counting at the limit.
func (e *Expr) CheckExtent() error {
	operations, deepest := 0, 0
	var count func(e *Expr, depth int)
	count = func(e *Expr, depth int) {
		if e.Op == Constant || operations > maxOperations {
			return
		}
		operations, deepest = operations+1, max(deepest, depth)
		for _, arg := range e.Args {
			count(arg, depth+1)
		}
	}
	count(e, 1)
	return CheckExtent(operations, deepest)
}
