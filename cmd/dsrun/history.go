package main

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

func historyPath() string {
	if path, set := os.LookupEnv("DSRUN_HISTORY"); set {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "ducksplit", "history")
}

// secret matches what stays out of the history's file. Many a column is called a key, so that word counts
// only where it names a kind of secret, or in a statement that configures something.
var secret = regexp.MustCompile(`(?is)^ |` + strings.Join([]string{
	`secret|passw|passphrase|pwd|token|credential|crypt|bearer|authorization|signature|connection_string`,
	`(access|account|api|footer|parquet|private|ssl)[_-]?key|key_id`,
	`\b(attach|call|connect|pragma|variable)\b.*key`,
	`(^|;|\*/|\n)\s*set\s+(\w+\s+)?\w*key`,
	`://.*[@?]`, // a URL with a user, or with a query that may sign it
}, "|"))

// keepInHistory adds the lines of what was typed to the history's file, unless they may hold a secret. Appending
// keeps the lines of other shells. A shell is still of use if its history cannot be kept.
func keepInHistory(path string, lines []string) {
	text := strings.Join(lines, "\n") + "\n"
	if path == "" || secret.MatchString(text) || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	// The file may have been there, and open to others.
	if info, err := file.Stat(); err == nil && (!info.Mode().IsRegular() || info.Mode().Perm()&0o077 == 0 || file.Chmod(0o600) == nil) {
		_, _ = file.WriteString(text)
	}
}
