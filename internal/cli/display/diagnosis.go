package display

import (
	"fmt"
	"io"
	"strings"

	"github.com/ducksplit/ducksplit"
)

// PrintDiagnosis prints what each device needs, how to get what is missing, and which is the best.
func PrintDiagnosis(to io.Writer, d ducksplit.Diagnosis) error {
	rows := [][]string{{"duckdb", "ok", "built in", d.DuckDB}}
	add := func(device ducksplit.Device, findings []ducksplit.Finding) {
		for _, f := range findings {
			row := []string{string(device), "NO", f.Name}
			if f.OK {
				row[1] = "ok"
			}
			if f.Fix != "" {
				f.Detail += "\nfix: " + f.Fix
			}
			for line := range strings.SplitSeq(f.Detail, "\n") {
				rows, row = append(rows, append(row, line)), make([]string, len(row))
			}
		}
	}
	add(ducksplit.CUDA, d.CUDA)
	add(ducksplit.CPU, d.CPU)
	_, err := fmt.Fprintf(to, "%s\nThe best device is %s.\n", Aligned(rows), DescribeDevice(d.Device))
	return err
}

// DescribeDevice names a device, and says where its rows are computed.
func DescribeDevice(device ducksplit.Device) string {
	switch device {
	case ducksplit.CUDA:
		return "cuda: kernels on the GPU"
	case ducksplit.CPU:
		return "cpu: kernels on the host's own cores, not on a GPU"
	}
	return "none: DuckDB takes every row"
}
