// Package api is what callers can do over HTTP.
//
// A request comes to the handler in server.go. An [Authenticator] names its caller, package wire parses its parameters, and
// [Service] carries it out on the store, in terms that belong to no version of A2A. Callbacks have a handler of their own,
// since whoever posts one need not be a caller.
package api
