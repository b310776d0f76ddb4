package trickle

import (
	"context"
	"errors"
	"fmt"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// ConsumeOptions configure [Lake.Consume]. The zero value looks at the Z-set, and moves nothing.
type ConsumeOptions struct {
	// Relation is the one to read.
	Relation Relation
	// Advance moves the consumer past the delta, if it has now been given all of it.
	Advance bool
	// SkipRest has Advance pass also the changes that the Relation leaves out.
	SkipRest bool
	// Discards says that the caller throws the rows away, and so advances only past what it has read
	// before. If it has read nothing, it skips to the latest snapshot.
	Discards bool
}

// Consumed is what [Lake.Consume] did.
type Consumed struct {
	// Advanced says that the consumer has moved. Otherwise, after Advance, Waiting counts the rows of
	// the other relation, which it has yet to be given.
	Advanced bool
	Waiting  int64
	// Behind says that the table has changed since the snapshot at which the delta ends.
	Behind bool
}

// Consume gives use one relation of the change to a table since a consumer last advanced. It is for a
// consumer that takes several calls, or processes, over one delta. One that needs only one has
// [Run.Delta], whose positions it shares with the step of its name.
//
// The catalog remembers where the delta ends, and later calls stop there until the consumer advances,
// so that no commit can fall between them. Only a read that is repeated goes on to the latest snapshot,
// and only if the consumer cannot have applied the earlier one: that had no rows, or was of the Z-set,
// which cannot be applied twice. The consumer moves once it has been given the Z-set, or both the
// upserts and the deletes. To advance past one of those twice, with the other unread, fails with ErrUnread.
func (l *Lake) Consume(ctx context.Context, consumer, table string, opts ConsumeOptions, use func(*Delta, *Rows) error) (Consumed, error) {
	run, err := l.Begin(ctx, RunOptions{Step: consumer})
	if err != nil {
		return Consumed{}, err
	}
	defer run.Rollback()
	c := &consumption{run: run, opts: opts}
	if err := c.start(ctx, table); err != nil {
		return Consumed{}, err
	}
	if opts.Advance && c.offer.Accepted&opts.Relation.bit() != 0 {
		// The consumer has come round again, and wants the next delta.
		if c.Waiting > 0 {
			return c.Consumed, fmt.Errorf("%w: %s has not been given %d of the %s of %s up to snapshot %d", ErrUnread,
				consumer, c.Waiting, opts.Relation.other(), table, c.delta.To)
		}
		if err := c.advance(ctx); err != nil {
			return c.Consumed, err
		}
		return l.Consume(ctx, consumer, table, opts, use)
	}
	err = c.give(ctx, use)
	return c.Consumed, err
}

// consumption is one call of Consume.
type consumption struct {
	run   *Run
	opts  ConsumeOptions
	delta *Delta
	// offer is the delta's, and saved is what the catalog has.
	offer, saved offer
	Consumed
}

// start decides where the delta ends, and what else of it the consumer is owed.
func (c *consumption) start(ctx context.Context, name string) (err error) {
	r := c.run
	if c.opts.Relation < ZSet || c.opts.Relation > Deletes {
		return errors.New("the relation must be ZSet, Upserts or Deletes")
	}
	if c.delta, err = r.Delta(ctx, name); err != nil {
		return err
	}
	latest := c.delta.table
	if c.saved, err = loadOffer(ctx, r.lake, r.last, latest.ID); err != nil {
		return err
	}
	if c.offer = (offer{To: latest.Snapshot}); c.bound() {
		c.offer = c.saved
	}
	if c.offer.To < latest.Snapshot {
		if err := c.endAtOffer(ctx, latest); err != nil {
			return err
		}
	}
	if other := c.opts.Relation.other(); c.opts.Advance && c.opts.Relation != ZSet && !c.opts.SkipRest && c.offer.Read&other.bit() == 0 {
		c.Waiting, err = c.delta.count(ctx, other)
	}
	return err
}

// bound reports whether the read must end where the saved offer does.
func (c *consumption) bound() bool {
	o, relation := c.saved, c.opts.Relation
	switch {
	case o.Read == 0 && !o.Firm:
		return false
	case o.Accepted != 0, c.opts.Advance && c.opts.Discards:
		return true
	case o.Read == ZSet.bit():
		return o.Firm && c.opts.Advance && relation == ZSet
	}
	return o.Firm || relation != ZSet && o.Read&relation.bit() == 0
}

func (c *consumption) endAtOffer(ctx context.Context, latest *lake.Table) error {
	r := c.run
	since, err := r.lake.SnapshotsAfter(ctx, c.offer.To)
	if err != nil {
		return err
	}
	if c.Behind = modify(since, latest, c.offer.To); !c.Behind {
		c.offer.To = latest.Snapshot // the delta is the same, and this snapshot expires later
		return nil
	}
	then, err := r.lake.At(ctx, latest, c.offer.To)
	if err != nil {
		return err
	}
	if then == nil { // and so has the consumer's position, which makes the delta full
		if c.opts.Advance && c.opts.Discards {
			return fmt.Errorf("snapshot %d, up to which %s has read, was %w: it has expired; read the delta again", c.offer.To, r.last.Name, ErrNotFound)
		}
		c.offer, c.Behind = offer{To: latest.Snapshot}, false
		return nil
	}
	from := c.delta.From
	if c.delta, err = r.delta(ctx, then, from); err == nil {
		r.advance(then.ID, from, then.Snapshot)
	}
	return err
}

// give moves the consumer last, so that after any failure it is given the same changes again.
func (c *consumption) give(ctx context.Context, use func(*Delta, *Rows) error) error {
	relation := c.opts.Relation
	rows, err := c.delta.Read(ctx, relation)
	if err != nil {
		return err
	}
	defer rows.Release()
	// Upserts and deletes are applied by key as they come, even those of a call that then fails.
	if c.offer.Firm = c.offer.Firm || rows.NumRows() > 0; c.offer.Firm && relation != ZSet {
		if err := c.save(ctx); err != nil {
			return err
		}
	}
	if err := use(c.delta, rows); err != nil {
		return err
	}
	c.offer.Read |= relation.bit()
	if c.opts.Advance && c.Waiting == 0 {
		err = c.advance(ctx)
	} else {
		if c.opts.Advance {
			c.offer.Accepted |= relation.bit()
		}
		err = c.save(ctx)
	}
	if err != nil {
		return fmt.Errorf("the delta is given, but %s has not advanced, and may be given it again: %w", c.run.last.Name, err)
	}
	return nil
}

func (c *consumption) save(ctx context.Context) (err error) {
	if c.offer != c.saved {
		err = saveOffer(ctx, c.run.lake, c.run.last, c.delta.table.ID, c.offer)
		c.saved = c.offer
	}
	return err
}

func (c *consumption) advance(ctx context.Context) error {
	_, err := c.run.Commit(ctx)
	c.Advanced = err == nil
	return err
}
