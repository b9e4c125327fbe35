// Package telemetry is what a deployment tells its operators: spans, metrics, and a log line for each change of a task.
// None of it may hold a message, a result or a credential.
//
// W3C trace context comes in with a request and is stored in the journal. Runs, children and webhooks take it from there.
package telemetry
