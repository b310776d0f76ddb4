package ducksplit

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/exec"
)

// Report says how a statement was run. Its JSON form is a line of dsrun's --report.
//
// For a statement with Parts, the counts are sums over them, as if their tables were one whose
// leading rows are all those that a device took. Rule and Reason are those of the first that has one.
type Report struct {
	// Split is true if a device took rows.
	Split bool `json:"split"`
	// Rule names the merge rule, if the query has one.
	Rule string `json:"rule"`
	// Reason says why no device took rows, and is empty if one did.
	Reason string `json:"reason"`
	// Rows is the size of the table, or 0 if the statement does not read just one, or was left to DuckDB
	// before its table was opened.
	Rows int64 `json:"rows"`
	// Seconds runs from the statement's text to its last row.
	Seconds float64 `json:"seconds"`
	// Arms are in row order, and their rows add up to Rows.
	Arms []ArmReport `json:"arms"`
	// RowGroups shows how much of the table its statistics ruled out.
	RowGroups RowGroups `json:"row_groups"`
	// Device accounts for the device's work, and is nil unless Split.
	Device *DeviceReport `json:"device,omitempty"`
	// Joins are those that a device has run in a step, in their order, each with the structure of its build side.
	Joins []string `json:"joins,omitempty"`
	// Assumed says what was assumed or left out in reading the statement's text files.
	Assumed []string `json:"assumed,omitempty"`
	// Parts are the inner queries that have plans of their own, if the statement as a whole has none. A query
	// with joins has one for each of its steps.
	Parts []PartReport `json:"parts,omitempty"`
}

// PartReport says how an inner query was run. Its Seconds are those of its slower arm.
type PartReport struct {
	// SQL is the query as DuckDB prints it, with views, CTEs and parameters expanded. That of a step is only for people to read.
	SQL string `json:"sql"`
	Report
}

// ArmReport is the range of rows that one engine took, skipped rows included.
type ArmReport struct {
	// Engine is "cuda", "cpu" or "duckdb".
	Engine string `json:"engine"`
	// FirstRow counts from 0.
	FirstRow int64 `json:"first_row"`
	Rows     int64 `json:"rows"`
	// Seconds includes the arm's start, such as compiling.
	Seconds float64 `json:"seconds"`
	// GPU is the ordinal of a "cuda" arm's GPU.
	GPU int `json:"gpu"`
}

// MarshalJSON leaves GPU out for the other engines.
func (a ArmReport) MarshalJSON() ([]byte, error) {
	type fields ArmReport
	shown := struct {
		fields
		GPU *int `json:"gpu,omitempty"`
	}{fields: fields(a)}
	if a.Engine == string(CUDA) {
		shown.GPU = &a.GPU
	}
	return json.Marshal(shown)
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
	ScannedBytes int64 `json:"scanned_bytes"`
	// UploadedBytes were copied to the device.
	UploadedBytes int64 `json:"uploaded_bytes"`
	// PagesDecoded counts the Parquet pages that a GPU's kernels decoded.
	PagesDecoded int64 `json:"pages_decoded"`
	// CompileSeconds includes loading kernels from the cache. It and TransferSeconds add up the
	// time that the device's threads spent in those calls.
	CompileSeconds  float64 `json:"compile_seconds"`
	TransferSeconds float64 `json:"transfer_seconds"`
}

func newReport(p *exec.Prepared, outcomes []exec.Outcome, elapsed time.Duration) (r Report) {
	for i, part := range p.Planned() {
		own := planReport(ruleOf(part), outcomes[i])
		if part == p {
			r = own
			break
		}
		for j, structure := range outcomes[i].Structures {
			own.Joins = append(own.Joins, part.Plan.DescribeJoin(part.Plan.Joins[j])+": "+structure)
		}
		r.add(PartReport{part.Text(), own})
	}
	if lead := slices.Index(p.Planned(), p.Leads()[0]); p.Steps != nil {
		if r.Rule = p.Plan.Rule(); !r.Split {
			r.Reason = r.Parts[lead].Reason
		} else { // such as that of a step which has not had to run
			r.Arms = slices.DeleteFunc(r.Arms, func(arm ArmReport) bool { return arm.Rows == 0 })
		}
	}
	r.Assumed = each.Of(p.Notes, TextNote.String)
	r.Seconds = elapsed.Seconds()
	return r
}

// DeviceRows returns the rows of all arms but DuckDB's.
func (r Report) DeviceRows() (rows int64) {
	for _, arm := range r.Arms {
		if arm.Engine != exec.HostArm {
			rows += arm.Rows
		}
	}
	return rows
}

// add counts a part in.
func (r *Report) add(part PartReport) {
	r.Parts, r.Rows, r.Rule = append(r.Parts, part), r.Rows+part.Rows, cmp.Or(r.Rule, part.Rule)
	r.RowGroups = RowGroups{r.RowGroups.Total + part.RowGroups.Total, r.RowGroups.Read + part.RowGroups.Read}
	if r.Split, r.Reason = r.Split || part.Split, cmp.Or(r.Reason, part.Reason); r.Split {
		r.Reason = ""
	}
	if part.Split {
		sum, d := cmp.Or(r.Device, &DeviceReport{}), part.Device
		r.Device = &DeviceReport{
			sum.ResidentRows + d.ResidentRows, sum.ScannedBytes + d.ScannedBytes, sum.UploadedBytes + d.UploadedBytes, sum.PagesDecoded + d.PagesDecoded,
			sum.CompileSeconds + d.CompileSeconds, sum.TransferSeconds + d.TransferSeconds,
		}
	}
	for _, arm := range part.Arms {
		switch at := slices.IndexFunc(r.Arms, func(a ArmReport) bool { return a.Engine == arm.Engine && a.GPU == arm.GPU }); {
		case at >= 0:
			r.Arms[at].Rows, r.Arms[at].Seconds = r.Arms[at].Rows+arm.Rows, r.Arms[at].Seconds+arm.Seconds
		case arm.Engine == exec.HostArm:
			r.Arms = append(r.Arms, arm)
		default: // after any other GPU
			others := slices.DeleteFunc(slices.Clone(r.Arms), func(a ArmReport) bool { return a.Engine != arm.Engine })
			at := slices.IndexFunc(r.Arms, func(a ArmReport) bool { return a.Engine == arm.Engine })
			r.Arms = slices.Insert(r.Arms, max(at, 0)+len(others), arm)
		}
	}
	var first int64
	for i := range r.Arms {
		r.Arms[i].FirstRow, first = first, first+r.Arms[i].Rows
	}
}

// ruleOf names the merge rule of a statement that is split, or will be once its text is stored.
func ruleOf(p *exec.Prepared) string {
	switch {
	case p.Job != nil:
		return p.Rule()
	case p.Awaits():
		return p.Plan.Rule()
	}
	return ""
}

// planReport accounts for a statement that has no parts, for one part, or for a shard.
func planReport(rule string, outcome exec.Outcome) Report {
	c := outcome.Choice
	r := Report{Rule: rule, Rows: outcome.Rows, RowGroups: RowGroups{outcome.Groups, outcome.GroupsRead}}
	gpus := outcome.GPUs
	for _, arm := range outcome.Arms {
		gpu := 0
		if arm.Name == string(CUDA) {
			gpu, gpus = gpus[0], gpus[1:]
		}
		r.Arms = append(r.Arms, ArmReport{arm.Name, arm.Range.First, arm.Range.Rows, arm.Elapsed.Seconds(), gpu})
		r.Seconds = max(r.Seconds, arm.Elapsed.Seconds())
	}
	switch work := outcome.Work; {
	case slices.ContainsFunc(r.Arms, func(arm ArmReport) bool { return arm.Engine != exec.HostArm }):
		r.Split = true
		r.Device = &DeviceReport{work.ResidentRows, work.ScannedBytes, work.UploadedBytes, work.PagesDecoded, work.Compiling.Seconds(), work.Transferring.Seconds()}
	case outcome.Handover != nil:
		r.Reason = outcome.Handover.Error()
	case c.Device != nil:
		r.Reason = "DuckDB had taken every row before the device was ready"
	default:
		r.Reason = c.Grounds
	}
	return r
}
