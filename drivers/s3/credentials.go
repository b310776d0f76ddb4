package s3

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
)

// credentials are those of the SDK's chain. The last are kept so that errors can be rid of them.
type credentials struct {
	chain aws.CredentialsProvider
	last  atomic.Pointer[aws.Credentials]
	// optional says that the user has set none up, so that the chain has only an instance's role to try.
	optional bool
	// absent is why that has failed. Off EC2 it takes seconds to find out.
	absent atomic.Pointer[error]
}

func newCredentials(chain aws.CredentialsProvider) *credentials {
	c := &credentials{chain: chain}
	// The SDK passes over a key that lacks its other half.
	if sourced, tells := chain.(aws.CredentialProviderSource); tells && os.Getenv("AWS_ACCESS_KEY_ID")+os.Getenv("AWS_SECRET_ACCESS_KEY") == "" {
		c.optional = slices.Equal(sourced.ProviderSources(), []aws.CredentialSource{aws.CredentialSourceIMDS})
	}
	return c
}

// absence returns why there are no credentials, if none were ever meant to be. Those that are set up
// but broken or expired are not absent: the request that needs them fails, and says why.
func (c *credentials) absence(ctx context.Context) error {
	if !c.optional || c.last.Load() != nil {
		return nil
	}
	if known := c.absent.Load(); known != nil {
		return *known
	}
	_, err := c.Retrieve(ctx)
	if err != nil && ctx.Err() == nil {
		c.absent.Store(&err)
	}
	return err
}

// lookAgain forgets an absence, which may have been a lapse of the instance's metadata service.
func (c *credentials) lookAgain() { c.absent.Store(nil) }

// noCredentials says why the chain has given none.
type noCredentials string

func (n noCredentials) Error() string {
	return "there are no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (" + string(n) + ")"
}

func (c *credentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := c.chain.Retrieve(ctx)
	if _, quotesOutput := errors.AsType[*processcreds.ProviderError](err); quotesOutput {
		return found, noCredentials("the profile's credential_process has failed")
	} else if err != nil {
		return found, noCredentials(err.Error())
	}
	c.last.Store(&found)
	return found, nil
}

// hide takes the secrets out of a server's words, which may quote the request.
func (c *credentials) hide(text string) string {
	if last := c.last.Load(); last != nil {
		for _, secret := range []string{last.SessionToken, last.SecretAccessKey, last.AccessKeyID} {
			if secret != "" {
				text = strings.ReplaceAll(text, secret, "***")
			}
		}
	}
	return text
}
