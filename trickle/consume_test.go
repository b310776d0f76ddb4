package trickle

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// give returns the rows of the table t that a consumer gets.
func (r *rig) give(consumer string, opts ConsumeOptions) (given []string) {
	r.t.Helper()
	_, err := r.Consume(ctx, consumer, "t", opts, func(_ *Delta, rows *Rows) error {
		rows.Retain()
		given = texts(r.t, rows, nil)
		return nil
	})
	check(r.t, err)
	return given
}

// However it takes its turns, and whatever is committed between them, a consumer that keeps a copy by
// key ends with the table's rows.
func TestAConsumerMissesNothing(t *testing.T) {
	t.Parallel()
	look := func(r Relation) ConsumeOptions { return ConsumeOptions{Relation: r} }
	advance := func(r Relation) ConsumeOptions { return ConsumeOptions{Relation: r, Advance: true} }
	acknowledge := func(r Relation) ConsumeOptions { return ConsumeOptions{Relation: r, Advance: true, Discards: true} }
	for name, turns := range map[string][]ConsumeOptions{
		"deletes first":      {look(Deletes), advance(Upserts)},
		"upserts first":      {look(Upserts), advance(Deletes)},
		"advance first":      {advance(Upserts), look(Deletes)},
		"both advance":       {advance(Deletes), advance(Upserts)},
		"a repeated read":    {look(Upserts), look(Upserts), look(Deletes), look(Deletes), advance(Upserts)},
		"each acknowledged":  {look(Upserts), acknowledge(Upserts), look(Deletes), acknowledge(Deletes)},
		"both acknowledged":  {look(Deletes), look(Upserts), acknowledge(ZSet)},
		"a Z-set, then that": {look(ZSet), acknowledge(ZSet)},
	} {
		t.Run(name, func(t *testing.T) {
			r, copied := newRig(t), map[string]string{}
			r.write((*Run).Merge, "t", "SELECT 0 AS id, 1 AS v", "id")
			for i := range 12 + 3*len(turns) {
				turn := turns[i%len(turns)]
				for _, row := range r.give("copier", turn) {
					switch cells := strings.Fields(row); {
					case turn.Discards:
					case len(cells) == 1 || len(cells) == 3 && cells[2] == "-1":
						delete(copied, cells[0])
					default:
						copied[cells[0]] = cells[0] + " " + cells[1]
					}
				}
				// Some keys go and return as they were. Others last for one turn or two, and never return.
				if i < 12 {
					r.write((*Run).Merge, "t", values(fmt.Sprintf("(0, %d), (1, %d), (%d, 1), (%d, 1)", i%2, i%3, 10+i/2, 100+i), "id, v")+" WHERE v > 0")
				}
			}
			var rows []string
			for _, row := range copied {
				rows = append(rows, row)
			}
			r.holds("FROM t", sorted(rows))
		})
	}
}

func TestAFailedReadIsGivenAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write((*Run).Merge, "t", "SELECT 1 AS id", "id")
	r.give("c", ConsumeOptions{Advance: true})
	r.write((*Run).Upsert, "t", "SELECT 2 AS id")
	opts, failure := ConsumeOptions{Relation: Upserts, Advance: true}, errors.New("failed halfway")
	_, err := r.Consume(ctx, "c", "t", opts, func(*Delta, *Rows) error { return failure })
	refused(t, err, failure)
	r.write((*Run).Delete, "t", "SELECT 2 AS id")
	equal(t, "the same rows", sorted(r.give("c", opts)), "2")
	equal(t, "their delete", sorted(r.give("c", ConsumeOptions{Relation: Deletes})), "2")

	// A step that reads on leaves no offer behind.
	r.write((*Run).Upsert, "t", "SELECT 3 AS id")
	equal(t, "the step's delta", r.consume(RunOptions{Step: "c"}, "t"), "2 -1; 3 1")
	r.write((*Run).Upsert, "t", "SELECT 4 AS id")
	equal(t, "the next", sorted(r.give("c", opts)), "4")
}
