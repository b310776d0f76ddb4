package cache

import (
	"errors"
	"os"
	"strings"
)

// ErrDetached says that a compiler has been left to finish by itself.
var ErrDetached = errors.New("the kernel is still being compiled")

// A detached compiler's files are named after its entry. They age out as entries do.
func (s *store) detachedPath(k key, stage string) string {
	return strings.TrimSuffix(k.path(s.dir), suffix) + "." + stage + suffix
}

// detach returns where a compiler that outlives this process is to leave its code. It returns the empty string if one
// has had that chance before: a container that ends with its first process would kill every such compiler.
func (s *store) detach(k key) string {
	if s.dir == "" {
		return ""
	}
	mark, err := os.OpenFile(s.detachedPath(k, "begun"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil || mark.Close() != nil {
		return ""
	}
	return s.detachedPath(k, "compiled")
}

// adopt returns the code that a detached compiler has left, or nil.
func (s *store) adopt(k key) []byte {
	if s.dir == "" {
		return nil
	}
	return readPrivate(s.detachedPath(k, "compiled"))
}

// settle removes a detached compiler's files, once there is an entry.
func (s *store) settle(k key) {
	if s.dir != "" {
		_, _ = os.Remove(s.detachedPath(k, "begun")), os.Remove(s.detachedPath(k, "compiled"))
	}
}

// has reports whether there seems to be code for k.
func (s *store) has(k key) bool {
	return s.dir != "" && (exists(k.path(s.dir)) || exists(s.detachedPath(k, "compiled")))
}
