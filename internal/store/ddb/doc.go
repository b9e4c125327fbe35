// Package ddb is what everything that uses DynamoDB shares: the table's layout, the meaning of DynamoDB's errors, and the
// back end for claims.
package ddb
