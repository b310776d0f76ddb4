package source

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/ducksplit/ducksplit/internal/storage"
)

var (
	// ErrUnsupported marks a file or column that this package does not read, though DuckDB may.
	ErrUnsupported = errors.New("unsupported Parquet input")
	// ErrStatistics marks a value or a NULL outside its column's Shape. Reading succeeds with a
	// Shape that does not use statistics.
	ErrStatistics = errors.New("misleading Parquet statistics")
	// ErrChanged marks a file that is no longer the one that was opened. Open the table again.
	ErrChanged = storage.ErrChanged
	// ErrDamaged marks bytes that are not valid Parquet or Arrow.
	ErrDamaged = errors.New("damaged Parquet file")
)

// The causes that columns of every origin share.
var (
	errOutsideType  = &refusal{ErrUnsupported, "a value is outside the limits of its declared type"}
	errOutsideShape = &refusal{ErrStatistics, "a value is outside the minimum and maximum"}
	errNull         = &refusal{ErrStatistics, "there is a NULL where the statistics count none"}
)

// refusal is a cause that is not damage.
type refusal struct {
	kind   error
	reason string
}

func (r *refusal) Error() string { return r.reason }

func unsupported(format string, args ...any) error {
	return &refusal{ErrUnsupported, fmt.Sprintf(format, args...)}
}

// arrowWords stand for the exported errors' own, which speak of Parquet.
var arrowWords = map[error]string{
	ErrUnsupported: "unsupported Arrow input", ErrDamaged: "damaged Arrow data", ErrChanged: "input changed after it was opened",
}

// classifyArrow is classify for Arrow input.
func classifyArrow(place string, cause error) error {
	err := classify(place, cause)
	for kind, words := range arrowWords {
		if errors.Is(err, kind) {
			return fmt.Errorf("%s: %s: %s%.0w", words, place, cause.Error(), kind)
		}
	}
	return err
}

// classify gives a cause its place and its exported error.
func classify(place string, cause error) error {
	kind := ErrDamaged
	if r, ok := errors.AsType[*refusal](cause); ok {
		kind = r.kind
	} else if errors.Is(cause, errors.ErrUnsupported) {
		kind = ErrUnsupported
	} else if system, ok := errors.AsType[*fs.PathError](cause); ok {
		return fmt.Errorf("%s %s: %w", system.Op, place, system.Err)
	}
	// The cause is only quoted: an io.EOF from a decompressor must not pass for the range's end.
	return fmt.Errorf("%w: %s: %s", kind, place, cause.Error())
}
