package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

// access is what may differ between two requests to one bucket.
type access struct {
	region   string
	unsigned bool
}

// client returns the client for the region in which the bucket is thought to be.
func (b *bucket) client(ctx context.Context, unsigned bool) (_ *blob.Bucket, region string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := access{b.region, unsigned}
	if b.clients[a] != nil {
		return b.clients[a], a.region, nil
	}
	client := s3.NewFromConfig(b.settings, func(o *s3.Options) {
		if o.Region, o.Credentials = a.region, b.credentials; unsigned {
			o.Credentials = aws.AnonymousCredentials{}
		}
		// Other stores than Amazon's seldom have a host name for each bucket, or its latest checksums.
		if o.BaseEndpoint != nil {
			o.UsePathStyle, o.RequestChecksumCalculation = true, aws.RequestChecksumCalculationWhenRequired
		}
		// This comes after the SDK has applied AWS_DEFAULTS_MODE, which replaces the transport's dialler.
		o.HTTPClient = o.HTTPClient.(*awshttp.BuildableClient).WithReadTimeout(0).WithTransportOptions(watch(b.silence))
		o.APIOptions = append(slices.Clip(o.APIOptions), abortUploads)
	})
	opened, err := s3blob.OpenBucket(ctx, client, b.name, &s3blob.Options{RequestChecksumCalculation: client.Options().RequestChecksumCalculation})
	if err == nil {
		b.clients[a] = opened
	}
	return opened, a.region, err
}

// request has send make a request, and again in the bucket's own region if that proves to be another.
func (b *bucket) request(ctx context.Context, unsigned bool, send func(*blob.Bucket) error) error {
	for moved := false; ; moved = true {
		client, region, err := b.client(ctx, unsigned)
		if err != nil {
			return err
		}
		err = send(client)
		own := b.regionBy(ctx, client, err)
		again := !moved && own != "" && own != region
		b.mu.Lock()
		b.located = b.located || err == nil || statusOf(err) == http.StatusNotFound || statusOf(err) == http.StatusForbidden
		if again {
			b.region = own
		}
		b.mu.Unlock()
		if !again {
			return err
		}
	}
}

// regionBy returns the bucket's region, if an error may come of asking another. Amazon answers that
// with 301 or 400, and names the right one in a header of some such answers, and of any to HeadBucket.
func (b *bucket) regionBy(ctx context.Context, client *blob.Bucket, err error) string {
	if status := statusOf(err); status != http.StatusMovedPermanently && status != http.StatusBadRequest {
		return ""
	}
	var sdk *s3.Client
	if regionIn(err) != "" || !client.As(&sdk) {
		return regionIn(err)
	}
	head, err := sdk.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &b.name})
	if err != nil {
		return regionIn(err)
	}
	return aws.ToString(head.BucketRegion)
}

func regionIn(err error) string {
	if answer, found := errors.AsType[*awshttp.ResponseError](err); found && answer.Response != nil && answer.Response.Response != nil {
		return answer.Response.Header.Get("X-Amz-Bucket-Region")
	}
	return ""
}

// read is request for one that changes nothing, and so goes unsigned where there are no credentials.
// It explains its error.
func (b *bucket) read(ctx context.Context, send func(*blob.Bucket) error) error {
	absent := b.credentials.absence(ctx)
	err := b.explain(ctx, b.request(ctx, absent != nil, send))
	if absent != nil && errors.Is(err, fs.ErrPermission) {
		b.credentials.lookAgain()
		return fmt.Errorf("%w: it is not public, and %w", fs.ErrPermission, absent)
	}
	return err
}

// uploader returns the client for a write, which cannot be sent twice, and so must know the region.
func (b *bucket) uploader(ctx context.Context, key string) (*blob.Bucket, error) {
	b.mu.Lock()
	located := b.located
	b.mu.Unlock()
	if !located {
		err := b.request(ctx, false, func(client *blob.Bucket) error {
			_, err := client.Attributes(ctx, key)
			return err
		})
		if err != nil && statusOf(err) == 0 { // any answer will do, since a writer need not be allowed to read
			return nil, b.explain(ctx, err)
		}
	}
	client, _, err := b.client(ctx, false)
	return client, err
}
