// Package dev runs the whole stack in one process, for the dev server and for end-to-end tests. It calls the real Lambda
// handlers with the events that AWS would send, and stands in for API Gateway, the stream, the queues and the schedule.
//
// Package ddblocal is apart because the tests of lower layers start DynamoDB Local too. Package demo is apart because it
// links the refund example, which a user's own command must not.
package dev
