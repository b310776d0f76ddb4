package storage

import (
	"regexp"
	"strings"
)

var (
	// A password that is not escaped may hold any character, so it runs to the last @ before a setting.
	userPassword = regexp.MustCompile(`(?s)^([^/]*://[^:/@]*):(?:[^?]|\?\w*[^\w=])*\??\w*@`)
	// secretSetting matches a setting of a URL or of a PostgreSQL connection string.
	secretSetting = regexp.MustCompile(`(?is)([?&])[\w-]*(?:password|secret|token|key_?id|signature|credential)[\w-]*=[^&]*&?|` +
		`(^|[\s:])(?:ssl)?password\s*=\s*(?:'(?:\\.|[^'\\])*'?|(?:\\.|\S)*)\s*`)
)

// Redact returns a URL or a connection string without its passwords and keys. What is left still
// works, for one who has those from the environment. A local path is left as it is.
func Redact(url string) string {
	if !IsRemote(url) && !strings.Contains(url, "postgres") {
		return url
	}
	redacted := url
	for before := ""; before != redacted; { // neighbouring settings share a separator
		before, redacted = redacted, secretSetting.ReplaceAllString(redacted, "$1$2")
	}
	if redacted != url {
		redacted = strings.TrimRight(redacted, "?& ")
	}
	return userPassword.ReplaceAllString(redacted, "$1@")
}
