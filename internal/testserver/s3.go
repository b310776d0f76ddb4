package testserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// bucket is the one that the manual and the examples name.
const bucket = "acme"

// S3 is an object store with one bucket.
type S3 struct {
	process
	// Endpoint is its URL, and KeyID and Secret the only credentials that it accepts.
	Endpoint, KeyID, Secret string
}

// StartS3 starts SeaweedFS.
func StartS3() (_ *S3, err error) {
	s := &S3{process: process{quit: syscall.SIGKILL}, KeyID: rand.Text(), Secret: rand.Text()}
	defer s.stopOn(&err)
	services := []string{"s3", "master", "volume", "filer"}
	ports, err := s.prepare(2 * len(services))
	if err != nil {
		return nil, err
	}
	s.Endpoint = "http://" + loopback + ":" + ports[0]
	users := fmt.Sprintf(`{"identities": [{"name": "tests", "credentials": [{"accessKey": %q, "secretKey": %q}],
		"actions": ["Admin", "Read", "Write", "List"]}]}`, s.KeyID, s.Secret)
	if err := os.WriteFile(filepath.Join(s.folder, "users.json"), []byte(users), 0o600); err != nil {
		return nil, err
	}
	args := []string{"server", "-dir=.", "-ip=" + loopback, "-ip.bind=" + loopback, "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=1024", "-volume.max=64", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=users.json", "-s3.ip.bind=" + loopback, "-s3.localSocket=s3.sock", "-s3.port.iceberg=0", "-s3.iam=false"}
	for i, service := range services {
		args = append(args, "-"+service+".port="+ports[2*i], "-"+service+".port.grpc="+ports[2*i+1])
	}
	client := s3.New(s3.Options{BaseEndpoint: &s.Endpoint, Region: "us-east-1", UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(s.KeyID, s.Secret, "")})
	return s, s.start(s.command("weed", args...), func() error {
		_, _ = client.CreateBucket(context.Background(), &s3.CreateBucketInput{Bucket: new(bucket)}) // an earlier try may have made it
		_, err := client.PutObject(context.Background(), &s3.PutObjectInput{Bucket: new(bucket), Key: new("ready"), Body: strings.NewReader("yes")})
		return err
	})
}

// UseS3 starts a store for a test, and points the environment at it.
func UseS3(t testing.TB) *S3 {
	s := use(t, StartS3)
	Setenv(t, s.Env())
	return s
}

// Env returns the variables that make a process use this store.
func (s *S3) Env() []string { return S3Env(s.Endpoint, s.KeyID, s.Secret) }

// S3Env returns the variables that make a process use an endpoint, and look nowhere else for
// settings or credentials.
func S3Env(endpoint, keyID, secret string) []string {
	return []string{"AWS_ENDPOINT_URL=" + endpoint, "AWS_ENDPOINT_URL_S3=" + endpoint, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_ACCESS_KEY_ID=" + keyID, "AWS_SECRET_ACCESS_KEY=" + secret, "AWS_SESSION_TOKEN=", "AWS_REGION=us-east-1", "AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true"}
}

// Setenv sets variables, given as NAME=VALUE, for the length of a test.
func Setenv(t testing.TB, env []string) {
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// Folder returns the URL of a folder that nothing has used.
func (s *S3) Folder() string { return "s3://" + bucket + "/" + randomName() }
