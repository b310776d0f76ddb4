// Package shard cuts a query into shards that any machine can compute, and merges their partials.
//
// A [Plan] holds the query as SQL over a placeholder for its table, and the table as a list of file
// versions. Whoever uses one binds that SQL again, in a database of its own that can reach nothing but
// the files at hand, so a plan need not be trusted. A [Partial] is an Arrow IPC file of the states of
// some consecutive shards. docs/format.md describes both.
package shard

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/internal/bind"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/mergerule"
	"github.com/ducksplit/ducksplit/split"
)

const (
	planFormat  = "ducksplit-plan"
	planVersion = 1
	// MaxShards bounds the shards of a plan.
	MaxShards = 1 << 20
	// maxFileRows bounds what a plan may claim of a file, and so the size of its bitmap.
	maxFileRows = 1 << 34
)

// Plan fixes a query, its input and its shards. It is immutable. Package ducksplit exports it, and so its
// methods, which is why Parts and Account are functions.
type Plan struct{ doc document }

// document is a plan's file.
type document struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// ID is the SHA-256 of the document without it.
	ID string `json:"id"`
	// SQL is the statement as it was written, for people.
	SQL      string            `json:"sql"`
	DuckDB   string            `json:"duckdb"`
	Settings map[string]string `json:"settings"`
	// Now is what the query takes for the time, if it asks.
	Now time.Time `json:"now,omitzero"`
	// Without Around there is one part, whose result is the statement's.
	Around *bind.Surroundings `json:"around,omitempty"`
	Parts  []part             `json:"parts"`
}

// part is a query that scans one table. The plan's shards are those of its parts, in order.
type part struct {
	SQL     string   `json:"sql"`
	Columns []column `json:"columns"`
	Digest  string   `json:"digest"`
	Rule    string   `json:"rule"`
	// Partitions says that its partials can be partitioned.
	Partitions bool `json:"partitions"`
	// Fields is set for a lake's table, whose files hold the columns under ids and never change.
	Fields []field `json:"fields,omitempty"`
	Files  []file  `json:"files"`
	// Texts are the text files of which Files hold a copy.
	Texts []version `json:"texts,omitempty"`
	// Shard i of the part has the rows from Cuts[i] to Cuts[i+1].
	Cuts []int64 `json:"cuts"`
	// With Joins, SQL has a placeholder for each table, and all else here is of the step that is cut.
	Joins *joins `json:"joins,omitempty"`
}

// file is consecutive rows of a table.
type file struct {
	version
	Rows  int64 `json:"rows"`
	Arrow bool  `json:"arrow,omitempty"`
	// Data, in the place of a version, is a Parquet file that travels in the plan.
	Data      []byte     `json:"data,omitempty"`
	Constants []constant `json:"constants,omitempty"`
	// BinaryAsString is as in source.File.
	BinaryAsString bool `json:"binary_as_string,omitempty"`
	// Deleted is a deflated bitmap.
	Deleted []byte `json:"deleted,omitempty"`
}

// ReadPlan checks the bytes of a plan's file.
func ReadPlan(data []byte) (*Plan, error) {
	var head struct {
		Format  string
		Version int
	}
	err := json.Unmarshal(data, &head)
	switch {
	case head.Format != planFormat && !bytes.Contains(data[:min(len(data), 64)], []byte(planFormat)):
		return nil, errors.New("it is not a plan")
	case err == nil && head.Version != planVersion:
		return nil, fmt.Errorf("the plan was %w: its format is %d, and this one reads %d; plan the query again", ErrVersion, head.Version, planVersion)
	}
	p := &Plan{}
	if err == nil {
		err = json.Unmarshal(data, &p.doc)
	}
	if err == nil && p.doc.ID != p.doc.identity() {
		err = errors.New("it is not what its id was made from")
	}
	if err == nil {
		err = p.doc.validate()
	}
	if err != nil {
		return nil, damagedPlan(err)
	}
	return p, nil
}

func (d document) identity() string {
	d.ID = ""
	return fmt.Sprintf("%x", sha256.Sum256(d.encode("")))
}

func (d document) encode(indent string) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(d) // it holds only numbers and text
	return text.Bytes()
}

// validate checks what is used as an index or a size. Values and SQL are checked as they are used.
func (d document) validate() error {
	if a := d.Around; len(d.Parts) == 0 || a == nil && len(d.Parts) > 1 || a != nil && (len(a.Texts) != len(a.Parts)+1 ||
		slices.ContainsFunc(a.Parts, func(i int) bool { return i < 0 || i >= len(d.Parts) })) {
		return errors.New("its parts do not fit together")
	}
	shards := 0
	for _, p := range d.Parts {
		var rows int64
		for _, f := range p.Files {
			if rows += f.Rows; f.Rows < 0 || f.Rows > maxFileRows || (f.Path == "") == (len(f.Data) == 0) {
				return fmt.Errorf("file %q has no place, or no number of rows", f.Path)
			}
		}
		if shards += len(p.Cuts) - 1; len(p.Cuts) < 2 || p.Cuts[0] != 0 || p.Cuts[len(p.Cuts)-1] != rows || !slices.IsSorted(p.Cuts) || shards > MaxShards {
			return errors.New("its shards are not its files' rows")
		}
	}
	return nil
}

// Bytes returns the plan's file, which is JSON.
func (p *Plan) Bytes() []byte { return p.doc.encode(" ") }

// ID identifies the query, its input and its shards.
func (p *Plan) ID() string { return p.doc.ID }

// SQL returns the statement as it was written.
func (p *Plan) SQL() string { return p.doc.SQL }

// Shards returns the number of shards.
func (p *Plan) Shards() int { return Parts(p)[len(p.doc.Parts)-1].End }

// Span is the shards from First to before End.
type Span struct {
	First int `json:"first"`
	End   int `json:"end"`
}

func (s Span) String() string {
	if s.End == s.First+1 {
		return fmt.Sprint("shard ", s.First)
	}
	return fmt.Sprintf("shards %d to %d", s.First, s.End-1)
}

// Part is the shards whose partials merge with one another.
type Part struct {
	Span
	// Merges says that Merge takes its partials, which rows that are all kept gain nothing from, and Partitions
	// that it can partition them.
	Merges     bool `json:"merges"`
	Partitions bool `json:"partitions"`
}

// Parts returns the shards of each query over a table that the plan's statement holds.
func Parts(p *Plan) (parts []Part) {
	first := 0
	for _, own := range p.doc.Parts {
		end := first + len(own.Cuts) - 1
		parts, first = append(parts, Part{Span{first, end}, own.Rule != mergerule.SortedRunsRule && own.Rule != plan.RowsRule, own.Partitions}), end
	}
	return parts
}

// locate returns the part that has some shards, and their rows in its table.
func (p *Plan) locate(shards Span) (int, split.Range, error) {
	for i, part := range Parts(p) {
		if part.First <= shards.First && shards.First < shards.End && shards.End <= part.End {
			cuts := p.doc.Parts[i].Cuts
			first := cuts[shards.First-part.First]
			return i, split.Range{First: first, Rows: cuts[shards.End-part.First] - first}, nil
		}
	}
	return 0, split.Range{}, fmt.Errorf("the plan has %v, and no %v", Span{0, p.Shards()}, shards)
}

// Account returns the rule of the plan's first part, and the rows of all.
func Account(p *Plan) (rule string, rows int64) {
	for _, part := range p.doc.Parts {
		rows += part.Cuts[len(part.Cuts)-1]
	}
	return p.doc.Parts[0].Rule, rows
}
