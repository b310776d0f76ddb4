package compact

import "fmt"

// Step is a kind of work.
type Step string

// The steps.
const (
	// Flushing moves a table's inlined rows and deletes to files.
	Flushing Step = "flush"
	// Compacting writes some of a table's files again, as fewer.
	Compacting Step = "compact"
	// Expiring removes old snapshots, and releases the files that only they had.
	Expiring Step = "expire"
	// Deleting removes released files, and orphans.
	Deleting Step = "delete files"
	// Checking compares the catalog with itself and with the files.
	Checking Step = "check"
)

// Progress is how far a step has come.
type Progress struct {
	Step Step
	// Table is empty for a step of the whole lake.
	Table string
	// Done and Total count rows. Total is zero if the step cannot tell.
	Done, Total int64
}

// Report is what maintenance has done.
type Report struct {
	// Tables has those that anything was done to, and those that were skipped.
	Tables []TableReport
	// ExpiredSnapshots can no longer be read. ReleasedFiles, which only they had, wait for delete_older_than.
	ExpiredSnapshots, ReleasedFiles int
	// DeletedFiles had been released, and DeletedOrphans left by commits that crashed.
	DeletedFiles, DeletedOrphans int
}

// TableReport is what maintenance has done to a table.
type TableReport struct {
	Table string
	// FlushedRows have left the catalog for files, those that only past snapshots see included.
	// So have FlushedDeletes, which are of rows in files.
	FlushedRows, FlushedDeletes int64
	// ReplacedFiles have given way to WrittenFiles, of WrittenRows and WrittenBytes in all.
	ReplacedFiles, WrittenFiles int
	WrittenRows, WrittenBytes   int64
	// Skipped, if not nil, says what another client has put in the table that keeps us from the rest.
	Skipped error
}

// Findings are what a check has found. The lake is sound if there are no Problems.
type Findings struct {
	// Tables and Files count those that it has read.
	Tables, Files int
	// Problems are where the catalog disagrees with itself or with its files.
	Problems []Problem
	// Skipped are the tables that it could not read, for what another client has put in them.
	Skipped []Problem
	// Orphans are the paths of files from commits that crashed or are under way. They do no harm.
	Orphans []string
}

// Problem is something that is wrong with a table, or with the catalog if Table is empty.
type Problem struct {
	Table string
	Err   error
}

// String returns the message, after the name of any table.
func (p Problem) String() string {
	if p.Table == "" {
		return p.Err.Error()
	}
	return fmt.Sprintf("table %s: %v", p.Table, p.Err)
}
