package device

import (
	"slices"

	"github.com/ducksplit/ducksplit/device/backend"
)

// ready reports whether a source is in the cache. If not, it is compiled in the background: at once if it is urgent, and
// otherwise after the statement. Even at the lowest priority a compiler would slow that by a fifth.
func (d *Device) ready(source string, urgent bool) bool {
	if urgent {
		return d.backend.Prepare(source, backend.Urgent)
	}
	if d.backend.Prepare(source, backend.NotYet) {
		return true
	}
	d.loading.Lock()
	defer d.loading.Unlock()
	if !slices.Contains(d.postponed, source) {
		d.postponed = append(d.postponed, source)
	}
	return false
}

// CompilePostponed starts the compilers that have been kept from slowing a statement. Close does so too.
func (d *Device) CompilePostponed() {
	d.loading.Lock()
	sources := d.postponed
	d.postponed = nil
	d.loading.Unlock()
	for _, source := range sources {
		d.backend.Prepare(source, backend.WhenIdle)
	}
}
