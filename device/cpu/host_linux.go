package cpu

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func inspectHost() (host, error) { return readHost(os.DirFS("/")) }

// readHost describes the machine whose /proc and /sys are under root.
func readHost(root fs.FS) (host, error) {
	processor, err := readFields(root, "proc/cpuinfo")
	if err != nil {
		return host{}, fmt.Errorf("identify the processor: %w", err)
	}
	traits := sha256.New()
	for _, name := range []string{
		"vendor_id", "cpu family", "model", "flags", // x86
		"CPU implementer", "CPU part", "Features", // Arm
		"cpu", "isa", // POWER, RISC-V
	} {
		fmt.Fprintln(traits, processor[name])
	}
	name := cmp.Or(processor["model name"], runtime.GOARCH+" processor")

	memory, err := readFields(root, "proc/meminfo")
	if err != nil {
		return host{}, fmt.Errorf("measure free memory: %w", err)
	}
	kibibytes, err := strconv.ParseInt(strings.TrimSuffix(memory["MemAvailable"], " kB"), 10, 64)
	if err != nil {
		return host{}, fmt.Errorf("measure free memory: MemAvailable in /proc/meminfo: %w", err)
	}
	return host{
		name:     name,
		identity: fmt.Sprintf("%s %.8x", name, traits.Sum(nil)),
		memory:   withinControlGroups(root, kibibytes<<10),
	}, nil
}

// readFields returns the "name: value" lines of a file's first paragraph. It reads no further,
// since the system takes time to describe each core.
func readFields(root fs.FS, name string) (map[string]string, error) {
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	fields := map[string]string{}
	lines := bufio.NewScanner(file)
	for lines.Scan() && lines.Text() != "" {
		name, value, _ := strings.Cut(lines.Text(), ":")
		fields[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return fields, lines.Err()
}

// withinControlGroups lowers bytes to the limit of the process's control group and of each above
// it: in a container, /proc/meminfo describes the whole machine.
func withinControlGroups(root fs.FS, bytes int64) int64 {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(rest, ":")
		file, ok := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[controller]
		for group = path.Join("/", group); ok; group, ok = path.Dir(group), group != "/" {
			text, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", controller, group, file))
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
				bytes = min(bytes, limit)
			}
		}
	}
	return bytes
}

// adviseHugePages is only advice, which a system without transparent huge pages declines.
func adviseHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
