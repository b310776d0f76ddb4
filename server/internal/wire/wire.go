// Package wire has the Flight actions that the server adds for its own client. They let that print a result just as a
// local one is printed: the rows stay on the server, which casts or exports them.
//
// A request is JSON. The reply is a stream of bytes, cut into results: JSON too, but for Export.
package wire

import "github.com/ducksplit/ducksplit"

// The actions' types.
const (
	// Query takes a Statement, and gives an Outcome.
	Query = "ducksplit.query"
	// Text takes a Read, and gives its rows as lists of strings and nulls.
	Text = "ducksplit.text"
	// Export takes a Read, and gives the whole result in its Format.
	Export = "ducksplit.export"
	// Release takes a Read, and frees its result.
	Release = "ducksplit.release"
	// Tables and Resident take nothing, and give what the session's methods of those names do.
	Tables   = "ducksplit.tables"
	Resident = "ducksplit.resident"
)

// Statement is SQL, with the options that a client may choose. Those that are zero are left to the server.
type Statement struct {
	SQL string `json:"sql"`
	// Params holds values as ducksplit.ParseArg reads them, by their parameters' names.
	Params      map[string]string `json:"params,omitempty"`
	Device      ducksplit.Device  `json:"device,omitempty"`
	Share       *float64          `json:"share,omitempty"`
	Strict      bool              `json:"strict,omitempty"`
	Verify      bool              `json:"verify,omitempty"`
	RerunOnHost bool              `json:"rerun_on_host,omitempty"`
}

// Outcome describes a result. Unless it has no columns, the server keeps it until it is released or the session ends.
type Outcome struct {
	Ticket string           `json:"ticket"`
	Names  []string         `json:"names"`
	Types  []string         `json:"types"`
	Rows   int64            `json:"rows"`
	Report ducksplit.Report `json:"report"`
}

// Read names a result, and what is wanted of it.
type Read struct {
	Ticket string           `json:"ticket"`
	First  int64            `json:"first,omitempty"`
	Count  int64            `json:"count,omitempty"`
	Format ducksplit.Format `json:"format,omitempty"`
}
