package ducksplit

import (
	"time"

	"github.com/ducksplit/ducksplit/internal/exec"
)

// Report says how a statement was run. Its JSON form is a line of dsrun's --report.
type Report struct {
	// Split is true if a device took rows. Otherwise Reason says why none did.
	Split bool `json:"split"`
	// Rule names the merge rule, if the query has one.
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	// Rows is the size of the table, or 0 if the statement does not read just one.
	Rows int64 `json:"rows"`
	// Seconds runs from the statement's text to its last row.
	Seconds float64 `json:"seconds"`
	// Arms are in row order, and their rows add up to Rows.
	Arms      []ArmReport `json:"arms"`
	RowGroups RowGroups   `json:"row_groups"`
	// Device accounts for the device's work, and is nil unless Split.
	Device *DeviceReport `json:"device,omitempty"`
}

// ArmReport is the range of rows that one engine took, skipped rows included.
type ArmReport struct {
	// Engine is "cuda", "cpu" or "duckdb".
	Engine   string  `json:"engine"`
	FirstRow int64   `json:"first_row"`
	Rows     int64   `json:"rows"`
	Seconds  float64 `json:"seconds"`
}

// RowGroups counts the table's row groups. DuckDB does not say which it reads, so of its rows all
// are counted whose statistics do not rule them out.
type RowGroups struct {
	Total int `json:"total"`
	Read  int `json:"read"`
}

// DeviceReport accounts for a device's work.
type DeviceReport struct {
	// ResidentRows were on the device already. The rest were read from files, or skipped.
	ResidentRows int64 `json:"resident_rows"`
	// ScannedBytes is the size of the narrow columns that the kernels read.
	ScannedBytes  int64 `json:"scanned_bytes"`
	UploadedBytes int64 `json:"uploaded_bytes"`
	// CompileSeconds includes loading kernels from the cache. It and TransferSeconds add up the
	// time that the device's threads spent in those calls.
	CompileSeconds  float64 `json:"compile_seconds"`
	TransferSeconds float64 `json:"transfer_seconds"`
}

func newReport(p *exec.Prepared, c choice, outcome exec.Outcome, elapsed time.Duration) Report {
	r := Report{Rows: outcome.Rows, Seconds: elapsed.Seconds(), RowGroups: RowGroups{outcome.Groups, outcome.GroupsRead}}
	if p.Job != nil {
		r.Rule = p.Rule()
	}
	for _, arm := range outcome.Arms {
		r.Arms = append(r.Arms, ArmReport{arm.Name, arm.Range.First, arm.Range.Rows, arm.Elapsed.Seconds()})
	}
	switch work := outcome.Work; {
	case r.Arms[0].Engine != exec.HostArm:
		r.Split = true
		r.Device = &DeviceReport{work.ResidentRows, work.ScannedBytes, work.UploadedBytes, work.Compiling.Seconds(), work.Transferring.Seconds()}
	case outcome.Handover != nil:
		r.Reason = outcome.Handover.Error()
	case c.device != nil:
		r.Reason = "DuckDB had taken every row before the device was ready"
	default:
		r.Reason = c.grounds
	}
	return r
}
