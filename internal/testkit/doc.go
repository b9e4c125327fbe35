// Package testkit is what only tests import: a deployment under a clock that the test controls, a reader of template.yaml,
// and a stand-in for SQS.
//
// Package storetest is apart because the tests inside the store's packages use it, and this package imports those.
package testkit
