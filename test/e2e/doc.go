// Package e2e holds the tests of the whole product: the real Lambda handlers on DynamoDB Local and its
// stream, called over HTTP.
package e2e
