package source

// Results is what a function gives for each row of a batch.
type Results struct {
	// Column has Valid. Text has an entry for each row, and no Data.
	Column
	// Failed holds 1 for each row for which the function fails, and Failure is the error of one.
	Failed  []byte
	Failure string
}
