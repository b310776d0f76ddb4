package device

import (
	"cmp"
	"unsafe"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
)

// jointArena holds the text of several tables' picks, one table's after another's, so that their groups can merge.
type jointArena struct {
	buffer alloc.Buffer
	// text is what the host reads of it.
	text []byte
}

// join has tables that take no more rows use the joint arena in place of their own.
func (a *jointArena) join(w *worker, tables []*groups) error {
	size := 0
	for _, g := range tables {
		g.joint, g.arenaShift, size = a, size, size+int(g.seen.ArenaUsed)
	}
	err := w.run.device.memory.Ensure(&a.buffer, size)
	for _, g := range tables {
		if err == nil && g.seen.ArenaUsed > 0 {
			to := a.buffer.At + backend.Address(g.arenaShift)
			err = cmp.Or(w.queue.Copy(to, g.arena.At, int(g.seen.ArenaUsed)), w.queue.Wait(), g.memory().Free(&g.arena))
		}
	}
	if err != nil {
		return err
	}
	if host, ok := w.run.device.backend.(backend.Viewing); ok {
		a.text = host.View(a.buffer.At, size)
		return nil
	}
	a.text = make([]byte, size)
	return w.download(a.text, a.buffer)
}

// arenaAddress returns where the offsets of the table's picks count from.
func (g *groups) arenaAddress() uint64 {
	if g.joint != nil {
		return g.joint.buffer.Address() + uint64(g.arenaShift)
	}
	return g.arena.Address()
}

// texts returns the bytes that those offsets are in.
func (g *groups) texts(w *worker) ([]byte, error) {
	if g.joint != nil {
		return g.joint.text[g.arenaShift:], nil
	}
	text := make([]byte, g.seen.ArenaUsed)
	return text, w.download(text, g.arena)
}

// emptyArena is for when no group refers to it.
func (g *groups) emptyArena(w *worker) error {
	g.seen.ArenaUsed = 0
	return g.reset(w, unsafe.Offsetof(g.seen.ArenaUsed))
}
