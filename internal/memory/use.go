package memory

// Use is a budget's limit and what is held of it, in bytes.
type Use struct {
	Limit int64
	// Database is DuckDB's own, Rows is that of results and partials, and Devices what those keep in the host's memory.
	Database, Rows, Devices int64
}

// Use reads the budget as it is now.
func (b *Budget) Use() (Use, error) {
	database, err := b.db.MemoryInUse()
	return Use{b.db.MemoryLimit(), database, b.rows.Load(), b.devices.Load()}, err
}
