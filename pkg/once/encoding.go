package once

import (
	"bytes"
	"compress/gzip"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
)

// acceptsGzip reports whether a request names gzip as a coding that it can read.
func acceptsGzip(r *http.Request) bool {
	for coding := range strings.SplitSeq(strings.Join(r.Header.Values("Accept-Encoding"), ","), ",") {
		if name, params, err := mime.ParseMediaType(coding); err == nil && name == "gzip" {
			weight, err := strconv.ParseFloat(params["q"], 64)
			return err != nil || weight > 0
		}
	}
	return false
}

// offerOnlyGzip keeps a handler from choosing a coding that a replay could not undo.
func offerOnlyGzip(r *http.Request) {
	switch {
	case acceptsGzip(r):
		r.Header.Set("Accept-Encoding", "gzip")
	case r.Header.Get("Accept-Encoding") != "":
		r.Header.Set("Accept-Encoding", "identity")
	}
}

// readableBy returns the response in a coding that the request accepts.
func (r Response) readableBy(req *http.Request) (Response, error) {
	if !strings.EqualFold(r.Header.Get("Content-Encoding"), "gzip") || len(r.Body) == 0 || acceptsGzip(req) {
		return r, nil
	}
	plain, err := gzip.NewReader(bytes.NewReader(r.Body))
	if err != nil {
		return r, err
	}
	r.Header.Del("Content-Encoding")
	r.Header.Del("Content-Length")
	r.Body, err = io.ReadAll(plain)
	return r, err
}
