// Package api is what callers can do over HTTP.
//
// A request comes to ServeHTTP in server.go and becomes a call. An [Authenticator] names its caller. Its binding, rpc.go or
// rest.go, finds its method in the table in methods.go, and gives it one JSON value as its parameters. The method parses
// those with package wire, and has [Service] carry it out on the store, in terms that belong to no version of A2A. Each
// failure is returned to ServeHTTP, the one place that writes errors.
//
// Callbacks have a handler of their own, since whoever posts one need not be a caller.
package api
