package cluster

import "os"

// groupFile is an empty file for DuckDB to write one row group to.
type groupFile struct {
	*os.File
	onDisk bool
}

// newGroupFile makes one, in memory if that is wanted and the system can. Temporary files on ext4 took
// about a tenth of the processor time of a narrow table's write.
func newGroupFile(inMemory bool) (groupFile, error) {
	if inMemory {
		if file := memoryFile(); file != nil {
			return groupFile{File: file}, nil
		}
	}
	file, err := os.CreateTemp("", "ducksplit-cluster-")
	return groupFile{file, true}, err
}

func (f groupFile) discard() {
	_ = f.Close() // nothing in it is wanted
	if f.onDisk {
		_ = os.Remove(f.Name())
	}
}
