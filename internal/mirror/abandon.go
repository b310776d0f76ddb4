package mirror

// Abandon fails the fetches that are under way, and all later ones. A read of a stand-in takes no
// context, so this is how work that has been cancelled stops waiting for a store.
func (m *Mirror) Abandon() { m.cache.cancel() }
