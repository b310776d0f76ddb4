package kernels

import (
	"math/big"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// packMultiples packs an exact key as a count of its granules. Seven years of date_trunc by month
// are then 12 bits and not 48, which is few enough to index a table directly.
func (a *aggregation) packMultiples(e *plan.Expr, v value) unpacker {
	granule := e.Granule()
	if granule == 1 || !v.bounds.Finite(e.Type) {
		return a.packInteger(v)
	}
	count := plan.Apply(plan.FloorQuotient, plan.Type{Kind: plan.Int64})
	unpack := a.packInteger(floorDivision(a.generator, count, []value{v, integer(big.NewInt(granule))}))
	return func(d *Decoder) values {
		keys := unpack(d)
		for i := range keys.low {
			keys.low[i] *= uint64(granule)
		}
		return keys
	}
}
