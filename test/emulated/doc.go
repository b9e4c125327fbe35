// Package emulated runs the compiled functions under AWS's Lambda emulator, wired from template.yaml. It needs Linux.
//
// Build compiles them, Launch starts one instance of one, and Start puts all four behind stand-ins for API Gateway,
// the stream's event source, SQS and the schedule. The template gives the environment, timeouts, routes, filters,
// batch sizes, concurrency, visibility timeouts and the sweep's rate.
//
// The functions have no switch for tests. They reach a webhook on loopback because the stack's WebhookAllowList
// parameter lists it, and a payment service on loopback over HTTPS, whose certificate SSL_CERT_FILE names.
//
// What this cannot show:
//   - The emulator holds a streamed reply back until it ends, so a stream's content and order show, but not when
//     each event arrives. Nor does a function learn that its caller has gone.
//   - It does not freeze a function between invocations, limit its memory or CPU, or apply its IAM role.
//   - The binaries are built for this machine, and API Gateway and SQS are this project's reading of their manuals.
//   - DynamoDB Local never throttles, lags or meets a transaction conflict.
package emulated
