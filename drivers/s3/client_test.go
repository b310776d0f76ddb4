package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/internal/testserver"
)

// mock is a store whose bucket has one object. gate sees each request first, and reports whether it has answered.
func mock(t *testing.T, keyID, secret string, gate func(http.ResponseWriter, *http.Request) bool) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case gate(w, request):
		case request.URL.Query().Has("list-type"):
			fmt.Fprint(w, "<ListBucketResult><Contents><Key>key</Key><Size>4</Size><LastModified>2020-01-01T00:00:00Z</LastModified></Contents></ListBucketResult>")
		default:
			w.Header().Set("ETag", `"1"`)
			fmt.Fprint(w, "data")
		}
	}))
	t.Cleanup(server.Close)
	testserver.Setenv(t, append(testserver.S3Env(server.URL, keyID, secret), "AWS_MAX_ATTEMPTS=1", "AWS_WEB_IDENTITY_TOKEN_FILE=",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=", "AWS_CONTAINER_CREDENTIALS_FULL_URI="))
}

// try opens the bucket afresh for one operation.
func try(t *testing.T, operation string, silence time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	b, err := open(ctx, "bucket", silence)
	if err != nil {
		return err
	}
	defer b.Close()
	switch operation {
	case "stat":
		_, err = b.Stat(ctx, "key")
	case "list":
		var found []storage.Object
		if found, err = b.List(ctx, ""); err == nil && len(found) != 1 {
			t.Errorf("the listing is %v", found)
		}
	case "read":
		var r io.ReadCloser
		if r, err = b.Open(ctx, "key", "1", 0, -1); err == nil {
			defer r.Close()
			if data, err := io.ReadAll(r); err != nil || string(data) != "data" {
				return fmt.Errorf("the object holds %q: %w", data, err)
			}
		}
	case "write":
		err = b.Write(ctx, "key", func(w io.Writer) error { _, err := io.WriteString(w, "data"); return err })
	case "remove":
		err = b.Remove(ctx, "key")
	}
	return err
}

var reads, changes = []string{"stat", "list", "read"}, []string{"write", "remove"}

func wantError(t *testing.T, operation string, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want an error with %q", operation, err, words)
	}
}

func TestASilentStoreIsGivenUpInEveryDefaultsMode(t *testing.T) {
	mock(t, "id", "secret", func(_ http.ResponseWriter, request *http.Request) bool {
		<-request.Context().Done()
		return true
	})
	for _, mode := range []string{"legacy", "standard", "in-region", "cross-region", "mobile"} {
		t.Setenv("AWS_DEFAULTS_MODE", mode)
		wantError(t, mode, try(t, "read", 50*time.Millisecond), "i/o timeout")
	}
}

func TestAPublicBucketIsReadWithoutCredentials(t *testing.T) {
	var private atomic.Bool
	mock(t, "", "", func(w http.ResponseWriter, request *http.Request) bool {
		if request.Header.Get("Authorization") != "" || request.Method != http.MethodGet && request.Method != http.MethodHead {
			t.Errorf("the store got %s, with %q", request.Method, request.Header.Get("Authorization"))
		}
		if private.Load() {
			w.WriteHeader(http.StatusForbidden)
		}
		return private.Load()
	})
	for _, operation := range reads {
		if err := try(t, operation, silence); err != nil {
			t.Errorf("%s: %v", operation, err)
		}
	}
	for _, operation := range changes {
		wantError(t, operation, try(t, operation, silence), "there are no credentials: set AWS_ACCESS_KEY_ID")
	}
	private.Store(true)
	for _, operation := range reads {
		err := try(t, operation, silence)
		if wantError(t, operation, err, "not public, and there are no credentials: set AWS_ACCESS_KEY_ID"); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: %v is not ErrPermission", operation, err)
		}
	}
}

func TestBrokenCredentialsAreNotTakenForNone(t *testing.T) {
	for _, c := range []struct{ name, keyID, secret, profile, want string }{
		{name: "an expired token", keyID: "id", secret: "secret", want: "have not expired"},
		{name: "half a key", keyID: "id", want: "AWS_SECRET_ACCESS_KEY"},
		{name: "a process that fails", profile: "credential_process = false", want: "credential_process has failed"},
		{name: "no sign-on", profile: "sso_start_url = unused\nsso_region = us-east-1\nsso_account_id = 1\nsso_role_name = r", want: "SSO"},
	} {
		t.Run(c.name, func(t *testing.T) {
			mock(t, c.keyID, c.secret, func(w http.ResponseWriter, request *http.Request) bool {
				if request.Header.Get("Authorization") == "" {
					t.Error("a request is unsigned")
				}
				w.WriteHeader(http.StatusBadRequest)
				fmt.Fprint(w, "<Error><Code>ExpiredToken</Code></Error>")
				return true
			})
			home := t.TempDir()
			if err := os.WriteFile(filepath.Join(home, "config"), []byte("[default]\n"+c.profile), 0o600); err != nil {
				t.Fatal(err)
			}
			testserver.Setenv(t, []string{"HOME=" + home, "AWS_CONFIG_FILE=" + filepath.Join(home, "config")})
			for _, operation := range reads {
				wantError(t, operation, try(t, operation, silence), c.want)
			}
		})
	}
}

func TestABucketIsFollowedToItsRegion(t *testing.T) {
	for name, status := range map[string]int{"named in each answer": http.StatusMovedPermanently, "named only to HeadBucket": http.StatusBadRequest} {
		t.Run(name, func(t *testing.T) {
			mock(t, "id", "secret", func(w http.ResponseWriter, request *http.Request) bool {
				if strings.Contains(request.Header.Get("Authorization"), "/eu-south-1/s3/") {
					return false
				}
				if status == http.StatusMovedPermanently || request.Method == http.MethodHead && request.URL.Path == "/bucket" {
					w.Header().Set("X-Amz-Bucket-Region", "eu-south-1")
				}
				w.WriteHeader(status)
				return true
			})
			for _, operation := range slices.Concat(reads, changes) {
				if err := try(t, operation, silence); err != nil {
					t.Errorf("%s: %v", operation, err)
				}
			}
		})
	}
	mock(t, "id", "secret", func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusMovedPermanently)
		return true
	})
	wantError(t, "a region without a name", try(t, "stat", silence), "set AWS_REGION")
}
