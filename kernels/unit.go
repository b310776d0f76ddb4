package kernels

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"strings"
)

//go:embed src
var files embed.FS

// sourceOf returns a file of src, which must exist.
func sourceOf(name string) string {
	text, err := files.ReadFile("src/" + name)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// join returns source files as one text. A name that starts with */ is the target's own file.
func join(target Target, names ...string) string {
	var unit strings.Builder
	for _, name := range names {
		if own, ok := strings.CutPrefix(name, "*/"); ok {
			name = map[Target]string{CPU: "cpu/" + own + ".h", CUDA: "cuda/" + own + ".cuh"}[target]
		}
		fmt.Fprintf(&unit, "#line 1 %q\n%s\n", name, sourceOf(name))
	}
	return unit.String()
}

// prelude returns what every translation unit starts with.
func prelude(target Target) string {
	tuning := ""
	if target == CUDA {
		tuning = fmt.Sprintf("constexpr u32 kBlockThreads = %d, kThreadRows = %d, kSharedWords = %d;\n",
			BlockThreads, ThreadRows, sharedWords)
		tuning += fmt.Sprintf("constexpr u32 kImprecise = %du;\nconstexpr f64 kOrdinaryLoss = %d, kErrorBudget = %d;\n",
			uint32(ImpreciseFault), ordinaryLoss, errorBudget)
	}
	return join(target, "base.h") + tuning + join(target, "*/target")
}

// Digest changes whenever a skeleton or a header does.
func Digest() string {
	hash := sha256.New()
	err := fs.WalkDir(files, "src", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			hash.Write([]byte(join(CPU, strings.TrimPrefix(path, "src/"))))
		}
		return err
	})
	if err != nil {
		panic(err)
	}
	return hex.EncodeToString(hash.Sum(nil))
}
