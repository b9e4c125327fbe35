// Package linear holds only tests. They race callers and runs against one DynamoDB Local table, lose some
// of its replies, and check that every history is linearizable against a model that shares no code with
// the lifecycle.
package linear
