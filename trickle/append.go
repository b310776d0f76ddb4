package trickle

import "context"

// Append adds the input's rows to an append table. If the table has a key, the write is refused
// when a key is repeated in the input or is in the table already.
func (r *Run) Append(ctx context.Context, table string, in Input, opts WriteOptions) (Result, error) {
	return r.write(ctx, appending, table, opts, func(w *write) error {
		s, err := w.hold(ctx, in)
		if err == nil {
			err = w.grow(s)
		}
		if err == nil {
			err = w.checkColumns(s)
		}
		if err != nil {
			return err
		}
		w.claim(Append)
		rows, err := w.converted(ctx, s, w.Columns)
		if err == nil && (len(opts.Key) > 0 || w.Key() != nil) {
			err = w.checkAppended(ctx, s, rows)
		}
		w.insert(rows)
		return err
	})
}

func (w *write) checkAppended(ctx context.Context, s incoming, b batch) error {
	key, err := w.takeKey(ctx, s)
	if err != nil || w.opts.SkipKeyCheck || b.count == 0 {
		return err
	}
	if err := w.checkInput(ctx, b, key); err != nil {
		return err
	}
	return w.checkNew(ctx, b, key, "is in the table already; leave that row out")
}
