package ddb

import (
	"bytes"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// transportBuffer is the size of net/http's write buffer. A longer body takes several writes in any case.
const transportBuffer = 4 << 10

// InOneWrite is a request option that sends a small request's headers and body together. The SDK hides the
// type of its body, so net/http, which fears that reading it could block, flushes the headers first. That
// costs a system call, a TLS record and a packet, and has the server wait for the rest.
func InOneWrite(o *dynamodb.Options) { o.HTTPClient = oneWrite{o.HTTPClient} }

type oneWrite struct{ dynamodb.HTTPClient }

func (c oneWrite) Do(req *http.Request) (*http.Response, error) {
	if req.Body == nil || req.ContentLength <= 0 || req.ContentLength > transportBuffer {
		return c.HTTPClient.Do(req)
	}
	body := make([]byte, req.ContentLength)
	if _, err := io.ReadFull(req.Body, body); err != nil {
		return nil, err
	}
	whole := *req
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return c.HTTPClient.Do(&whole)
}
